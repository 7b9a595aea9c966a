/* Applies a generation's heap events. They are counted in sequence order, but staged by address:
 * only what is still live at the end enters the table of blocks. */
#pragma once

#include "collect/event.h"

#define MAX_GENERATION_EVENTS 512

/* Reallocs that have begun and not ended. They outlast generations. */
struct open_realloc {
    uint64_t begin, address;
    enum { OLD_BLOCK_UNKNOWN, OLD_BLOCK_LIVE, OLD_BLOCK_REPLACED } old_block;
};

typedef VEC(struct open_realloc) open_realloc_vec;

void staging_promote(struct heap *heap, open_realloc_vec *reallocs, const struct event *events,
                     size_t count);
