/* What a program has declared of its heap: arenas, the tags of blocks, and counters. */
#pragma once

#include "base/range.h"
#include "model/blocks.h"

#include <bsd/sys/tree.h>

#define LARGEST_ARENA (1ULL << 47)
#define LARGEST_COUNTER (INT64_MAX / 2) /* so that a change fits too */

struct arena {
    uint64_t address, size;
    uint64_t seq; /* of its latest size; 0 if that was given before a fork */
    site_id site;
    label_id tag;
};

struct tag_usage {
    uint64_t bytes, blocks;
};

struct counter {
    label_id name;
    int64_t value;
};

/* All zeroes but for tagged.budget is an empty one. */
struct annotations {
    RB_HEAD(arena_tree, arena_node) arenas;
    uint64_t arena_bytes;
    /* Blocks, with their tag as `site`, and the bytes and blocks that they stand for as `size` and
     * `born`. */
    struct block_table tagged;
    VEC(struct tag_usage) tags; /* their sums, by label */
    VEC(struct counter) counters;
};

/* Whether the births and deaths of blocks matter to it. */
static inline bool annotations_watch_blocks(const struct annotations *annotations)
{
    return annotations->arenas.rbh_root || annotations->tagged.shards;
}

/* A known arena takes only the size and the number. False if the budget leaves no room. */
bool annotations_set_arena(struct annotations *annotations, const struct arena *arena);

/* Removes the arenas in the range whose size is no newer than `seq`. */
void annotations_end_arenas(struct annotations *annotations, struct range range, uint64_t seq);

/* By address; NULL starts and ends the walk. */
const struct arena *annotations_next_arena(const struct annotations *annotations,
                                           const struct arena *arena);

/* Ends the block's tag, and the older arenas inside it. */
void annotations_end_block(struct annotations *annotations, struct block block, uint64_t seq);

/* Adds to `tagged`, which must not have the address yet. False if the budget leaves no room. */
bool annotations_tag_block(struct annotations *annotations, const struct block *block);

void annotations_set_counter(struct annotations *annotations, struct counter counter);

void annotations_fork(struct annotations *child, const struct annotations *parent);
void annotations_clear(struct annotations *annotations);
