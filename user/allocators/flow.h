/* Follows a function's instructions, to choose where its probes go. */
#pragma once

#include "symbols/image.h"

typedef VEC(uint64_t) address_vec;

/* Appends each `ret` that a call of `entry` can end in, through jumps to other functions too.
 * Stops at the functions in `return_probed`, whose probes then see the result. */
void flow_find_exits(const struct image *image, uint64_t entry, const struct id_map *return_probed,
                     address_vec *exits);

/* An instruction that the kernel emulates, which saves a trap, and that every call passes once with
 * the given argument (counted from 1) intact. If there is none, `entry`. */
uint64_t flow_find_cheap_place(const struct image *image, uint64_t entry, int argument);
