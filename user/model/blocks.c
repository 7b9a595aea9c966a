#include "model/blocks.h"

#include "base/id_map.h"

#include <stdlib.h>

/* A bucket has seven places, and a word that is searched at once: a tag of each block's hash (0 for
 * an empty place), and in the top byte a count of the blocks that overflowed to later buckets.
 * Filled from 53% to 80%, a block takes 31 to 47 bytes. */
#define PLACES 7
#define EACH_TAG 0x0001010101010101ULL
#define ONE_OVERFLOW (1ULL << 56)
#define MOST_OVERFLOWS (0xffULL << 56) /* a count that got there stays */

struct shard {
    uint64_t references;
    uint64_t words[]; /* the blocks follow */
};

/* The sizes stand beside the pointer, so that finding a block's place touches no other memory. */
struct shard_ref {
    struct shard *shard;
    uint32_t count, buckets;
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
    return (uint64_t)(uint32_t)hash * ref->buckets >> 32;
}

static uint64_t tag_of(uint64_t hash)
{
    return (uint8_t)(hash >> 32) | 0x80;
}

static uint32_t after(const struct shard_ref *ref, uint32_t bucket)
{
    return bucket + 1 == ref->buckets ? 0 : bucket + 1;
}

/* The top bit of each byte that holds the tag. */
static uint64_t matches(uint64_t word, uint64_t tag)
{
    uint64_t difference = word ^ tag * EACH_TAG;
    return ~(((difference & 0x7f * EACH_TAG) + 0x7f * EACH_TAG) | difference) & 0x80 * EACH_TAG;
}

static unsigned first_place(uint64_t found)
{
    return __builtin_ctzll(found) / 8;
}

static struct block *block_at(const struct shard_ref *ref, size_t bucket, unsigned place)
{
    return (struct block *)(ref->shard->words + ref->buckets) + bucket * PLACES + place;
}

static struct block *find(const struct shard_ref *ref, uint64_t address, uint64_t hash)
{
    uint32_t bucket = home_of(ref, hash);
    for (uint32_t tried = 0; tried < ref->buckets; tried++, bucket = after(ref, bucket)) {
        uint64_t word = ref->shard->words[bucket];
        for (uint64_t found = matches(word, tag_of(hash)); found; found &= found - 1)
            if (block_at(ref, bucket, first_place(found))->address == address)
                return block_at(ref, bucket, first_place(found));
        if (word < ONE_OVERFLOW)
            break;
    }
    return NULL;
}

static void insert(struct shard_ref *ref, const struct block *block, uint64_t hash)
{
    uint64_t *words = ref->shard->words;
    uint32_t bucket = home_of(ref, hash);
    for (; !matches(words[bucket], 0); bucket = after(ref, bucket))
        words[bucket] += words[bucket] < MOST_OVERFLOWS ? ONE_OVERFLOW : 0;
    unsigned place = first_place(matches(words[bucket], 0));
    words[bucket] |= tag_of(hash) << 8 * place;
    *block_at(ref, bucket, place) = *block;
}

static void erase(struct shard_ref *ref, const struct block *block, uint64_t hash)
{
    uint64_t *words = ref->shard->words;
    size_t index = block - block_at(ref, 0, 0);
    for (uint32_t bucket = home_of(ref, hash); bucket != index / PLACES;
         bucket = after(ref, bucket))
        words[bucket] -= words[bucket] < MOST_OVERFLOWS ? ONE_OVERFLOW : 0;
    words[index / PLACES] &= ~(0xffULL << 8 * (index % PLACES));
}

/* The first block from `*index` on, which moves past it. */
static const struct block *next_block(const struct shard_ref *ref, uint32_t *index)
{
    while (*index < ref->buckets * PLACES) {
        uint32_t at = (*index)++;
        if (ref->shard->words[at / PLACES] >> 8 * (at % PLACES) & 0xff)
            return block_at(ref, 0, at);
    }
    return NULL;
}

static size_t shard_bytes(uint32_t buckets)
{
    return sizeof(struct shard) + buckets * (sizeof(uint64_t) + PLACES * sizeof(struct block));
}

static void drop_shard(struct budget *budget, const struct shard_ref *ref)
{
    if (!ref->shard || --ref->shard->references)
        return;
    budget_return(budget, shard_bytes(ref->buckets));
    free(ref->shard);
}

/* The caller has accounted for the new shard. */
static void rebuild(struct budget *budget, struct shard_ref *ref, uint32_t buckets)
{
    struct shard_ref old = *ref;
    uint32_t index = 0;
    *ref = (struct shard_ref){must_calloc(1, shard_bytes(buckets)), old.count, buckets, false};
    ref->shard->references = 1;
    for (const struct block *block; (block = next_block(&old, &index));)
        insert(ref, block, hash_of(block->address));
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
    bool full = ref->count >= (uint64_t)ref->buckets * PLACES * 4 / 5;
    if (full || is_shared(ref)) {
        uint32_t buckets = full ? ref->buckets + ref->buckets / 2 + 1 : ref->buckets;
        if (!budget_take(table->budget, shard_bytes(buckets)))
            return false;
        rebuild(table->budget, ref, buckets);
    }
    insert(ref, block, hash);
    ref->count++;
    return true;
}

const struct block *block_table_find(const struct block_table *table, uint64_t address)
{
    uint64_t hash = hash_of(address);
    return table->shards ? find(shard_of(table, hash), address, hash) : NULL;
}

bool block_table_take(struct block_table *table, uint64_t address, struct block *block)
{
    uint64_t hash = hash_of(address);
    struct shard_ref *ref = table->shards ? shard_of(table, hash) : NULL;
    const struct block *found = ref ? find(ref, address, hash) : NULL;
    if (!found)
        return false;
    *block = *found;
    bool sparse = ref->buckets > 8 && ref->count < ref->buckets;
    if (sparse || is_shared(ref)) {
        uint32_t buckets = sparse ? ref->buckets / 3 : ref->buckets;
        table->budget->used += shard_bytes(buckets); /* a free is never refused */
        rebuild(table->budget, ref, buckets);
        found = find(ref, address, hash);
    }
    erase(ref, found, hash);
    ref->count--;
    return true;
}

void block_table_prefetch(const struct block_table *table, uint64_t later, uint64_t sooner)
{
    if (!table->shards)
        return;
    uint64_t hash = hash_of(later);
    const struct shard_ref *ref = shard_of(table, hash);
    if (ref->shard)
        __builtin_prefetch(&ref->shard->words[home_of(ref, hash)], 1);
    hash = hash_of(sooner);
    ref = shard_of(table, hash);
    if (!ref->shard)
        return;
    uint64_t word = ref->shard->words[home_of(ref, hash)];
    uint64_t found = matches(word, tag_of(hash));
    uint64_t empty = matches(word, 0) | 0x80ULL << 8 * (PLACES - 1);
    __builtin_prefetch(block_at(ref, home_of(ref, hash), first_place(found ? found : empty)), 1);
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
        const struct block *block = next_block(&table->shards[cursor->shard], &cursor->index);
        if (block)
            return block;
    }
    return NULL;
}
