#include "model/annotations.h"

struct arena_node {
    struct arena arena; /* first, so that an arena is its node */
    RB_ENTRY(arena_node) links;
};

static int compare_addresses(const struct arena_node *a, const struct arena_node *b)
{
    return ORDER(a->arena.address, b->arena.address);
}

RB_GENERATE_INTERNAL(arena_tree, arena_node, links, compare_addresses,
                     __attribute__((unused)) static)

static struct arena_node *node_from(const struct annotations *annotations, uint64_t address)
{
    struct arena_node key = {.arena.address = address};
    return RB_NFIND(arena_tree, (struct arena_tree *)&annotations->arenas, &key);
}

static void add_arena(struct annotations *annotations, const struct arena *arena)
{
    struct arena_node *node = must_calloc(1, sizeof(*node));
    node->arena = *arena;
    RB_INSERT(arena_tree, &annotations->arenas, node);
    annotations->arena_bytes += arena->size;
}

static void remove_arena(struct annotations *annotations, struct arena_node *node)
{
    annotations->arena_bytes -= node->arena.size;
    budget_return(annotations->tagged.budget, sizeof(*node));
    RB_REMOVE(arena_tree, &annotations->arenas, node);
    free(node);
}

bool annotations_set_arena(struct annotations *annotations, const struct arena *arena)
{
    struct arena_node *node = node_from(annotations, arena->address);
    bool is_known = node && node->arena.address == arena->address;
    if (is_known && arena->size) {
        annotations->arena_bytes += arena->size - node->arena.size;
        node->arena.size = arena->size;
        node->arena.seq = arena->seq;
    } else if (is_known) {
        remove_arena(annotations, node);
    } else if (arena->size) {
        if (!budget_take(annotations->tagged.budget, sizeof(*node)))
            return false;
        add_arena(annotations, arena);
    }
    return true;
}

void annotations_end_arenas(struct annotations *annotations, struct range range, uint64_t seq)
{
    struct arena_node *node = node_from(annotations, range.start);
    while (node && node->arena.address < range.end) {
        struct arena_node *next = RB_NEXT(arena_tree, NULL, node);
        if (node->arena.seq <= seq)
            remove_arena(annotations, node);
        node = next;
    }
}

const struct arena *annotations_next_arena(const struct annotations *annotations,
                                           const struct arena *arena)
{
    return (const struct arena *)(arena ? RB_NEXT(arena_tree, NULL, (struct arena_node *)arena)
                                        : node_from(annotations, 0));
}

void annotations_end_block(struct annotations *annotations, struct block block, uint64_t seq)
{
    annotations_end_arenas(annotations,
                           (struct range){block.address, block.address + MAX(block.size, 1)}, seq);
    if (block_table_take(&annotations->tagged, block.address, &block)) {
        annotations->tags.at[block.site].bytes -= block.size;
        annotations->tags.at[block.site].blocks -= block.born;
    }
}

bool annotations_tag_block(struct annotations *annotations, const struct block *block)
{
    if (!block_table_add(&annotations->tagged, block))
        return false;
    VEC_EXTEND(&annotations->tags, block->site + 1);
    annotations->tags.at[block->site].bytes += block->size;
    annotations->tags.at[block->site].blocks += block->born;
    return true;
}

void annotations_set_counter(struct annotations *annotations, struct counter counter)
{
    counter.value = MAX(MIN(counter.value, LARGEST_COUNTER), -LARGEST_COUNTER);
    VEC_EACH (known, &annotations->counters) {
        if (known->name == counter.name) {
            *known = counter;
            return;
        }
    }
    VEC_PUSH(&annotations->counters, counter);
}

void annotations_fork(struct annotations *child, const struct annotations *parent)
{
    *child = (struct annotations){0};
    block_table_share(&child->tagged, &parent->tagged);
    VEC_COPY(&child->tags, &parent->tags);
    VEC_COPY(&child->counters, &parent->counters);
    for (const struct arena *arena = NULL; (arena = annotations_next_arena(parent, arena));) {
        child->tagged.budget->used += sizeof(struct arena_node); /* a fork is never refused */
        struct arena inherited = *arena;
        inherited.seq = 0;
        add_arena(child, &inherited);
    }
}

void annotations_clear(struct annotations *annotations)
{
    struct arena_node *node;
    struct arena_node *next;
    RB_FOREACH_SAFE (node, arena_tree, &annotations->arenas, next)
        remove_arena(annotations, node);
    block_table_clear(&annotations->tagged);
    VEC_FREE(&annotations->tags);
    VEC_FREE(&annotations->counters);
}
