#include "model/blocks.h"

#include "base/id_map.h"

#include <stdlib.h>

/* Linear probing. Filled from 53% to 80%, a block takes 30 to 45 bytes. */
struct shard {
    uint32_t references;
    struct block blocks[];
};

/* The sizes stand beside the pointer, so that finding a block's place touches no other memory. */
struct shard_ref {
    struct shard *shard;
    uint32_t count, capacity;
    bool maybe_shared;
};

static uint64_t hash_of(uint64_t address)
{
    return hash_mix(0, address);
}

static struct shard_ref *shard_of(const struct block_table *table, uint64_t hash)
{
    return &table->shards[hash >> (64 - BLOCK_SHARD_BITS)];
}

static uint32_t home_of(const struct shard_ref *ref, uint64_t hash)
{
    return (uint64_t)(uint32_t)hash * ref->capacity >> 32;
}

static uint32_t after(const struct shard_ref *ref, uint32_t index)
{
    return index + 1 == ref->capacity ? 0 : index + 1;
}

/* Where the address is, or else the empty place that it would take. */
static uint32_t place_of(const struct shard_ref *ref, uint64_t address, uint64_t hash)
{
    const struct block *blocks = ref->shard->blocks;
    uint32_t index = home_of(ref, hash);
    while (blocks[index].address && blocks[index].address != address)
        index = after(ref, index);
    return index;
}

static size_t shard_bytes(uint32_t capacity)
{
    return sizeof(struct shard) + (size_t)capacity * sizeof(struct block);
}

static void drop_shard(struct budget *budget, const struct shard_ref *ref)
{
    if (!ref->shard || --ref->shard->references)
        return;
    budget_return(budget, shard_bytes(ref->capacity));
    free(ref->shard);
}

/* The caller has accounted for the new shard. */
static void rebuild(struct budget *budget, struct shard_ref *ref, uint32_t capacity)
{
    struct shard_ref old = *ref;
    ref->shard = must_calloc(1, shard_bytes(capacity));
    ref->shard->references = 1;
    ref->capacity = capacity;
    ref->maybe_shared = false;
    for (uint32_t i = 0; i < old.capacity; i++) {
        const struct block *block = &old.shard->blocks[i];
        if (block->address)
            ref->shard->blocks[place_of(ref, block->address, hash_of(block->address))] = *block;
    }
    drop_shard(budget, &old);
}

static bool is_shared(struct shard_ref *ref)
{
    if (ref->maybe_shared)
        ref->maybe_shared = ref->shard->references > 1;
    return ref->maybe_shared;
}

bool block_table_add(struct block_table *table, const struct block *block)
{
    if (!table->shards)
        table->shards = must_calloc(BLOCK_SHARDS, sizeof(*table->shards));
    uint64_t hash = hash_of(block->address);
    struct shard_ref *ref = shard_of(table, hash);
    bool full = ref->count >= (uint64_t)ref->capacity * 4 / 5;
    if (full || is_shared(ref)) {
        uint32_t capacity = full ? ref->capacity + ref->capacity / 2 + 4 : ref->capacity;
        if (!budget_take(table->budget, shard_bytes(capacity)))
            return false;
        rebuild(table->budget, ref, capacity);
    }
    ref->shard->blocks[place_of(ref, block->address, hash)] = *block;
    ref->count++;
    return true;
}

/* Moves later blocks back, so that no search ends early at the hole. */
static void close_hole(struct shard_ref *ref, uint32_t hole)
{
    struct block *blocks = ref->shard->blocks;
    for (uint32_t index = after(ref, hole); blocks[index].address; index = after(ref, index)) {
        uint32_t home = home_of(ref, hash_of(blocks[index].address));
        if (index - home >= index - hole) { /* both wrap alike */
            blocks[hole] = blocks[index];
            hole = index;
        }
    }
    blocks[hole].address = 0;
}

bool block_table_take(struct block_table *table, uint64_t address, struct block *block)
{
    uint64_t hash = hash_of(address);
    struct shard_ref *ref = table->shards ? shard_of(table, hash) : NULL;
    if (!ref || !ref->count)
        return false;
    uint32_t index = place_of(ref, address, hash);
    if (!ref->shard->blocks[index].address)
        return false;
    *block = ref->shard->blocks[index];
    bool sparse = ref->capacity > 64 && ref->count < ref->capacity / 8;
    if (sparse || is_shared(ref)) {
        uint32_t capacity = sparse ? ref->capacity / 4 : ref->capacity;
        table->budget->used += shard_bytes(capacity); /* a free is never refused */
        rebuild(table->budget, ref, capacity);
        index = place_of(ref, address, hash);
    }
    close_hole(ref, index);
    ref->count--;
    return true;
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    uint64_t hash = hash_of(address);
    const struct shard_ref *ref = table->shards ? shard_of(table, hash) : NULL;
    if (!ref || !ref->shard)
        return;
    const char *home = (const char *)&ref->shard->blocks[home_of(ref, hash)];
    __builtin_prefetch(home, 1);
    __builtin_prefetch(home + 64, 1);
}

void block_table_share(struct block_table *copy, const struct block_table *table)
{
    *copy = (struct block_table){.budget = table->budget};
    if (!table->shards)
        return;
    for (struct shard_ref *ref = table->shards; ref < table->shards + BLOCK_SHARDS; ref++) {
        if (ref->shard) {
            ref->shard->references++;
            ref->maybe_shared = true;
        }
    }
    copy->shards = must_copy(table->shards, BLOCK_SHARDS * sizeof(*table->shards));
}

void block_table_clear(struct block_table *table)
{
    for (int i = 0; table->shards && i < BLOCK_SHARDS; i++)
        drop_shard(table->budget, &table->shards[i]);
    free(table->shards);
    table->shards = NULL;
}

const struct block *block_table_next(const struct block_table *table, struct block_cursor *cursor)
{
    for (; table->shards && cursor->shard < BLOCK_SHARDS; cursor->shard++, cursor->index = 0) {
        const struct shard_ref *ref = &table->shards[cursor->shard];
        while (cursor->index < ref->capacity)
            if (ref->shard->blocks[cursor->index++].address)
                return &ref->shard->blocks[cursor->index - 1];
    }
    return NULL;
}
