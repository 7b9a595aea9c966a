#include "preload/sample_set.h"

#include "base/id_map.h"

/* An address has a bucket in each level, and takes the first place that is free. Each level is four
 * times the one before, and its pages stay untouched until it is needed. Half a million blocks fit:
 * a heap of 256 GB, at the usual interval. */
#define PLACES 8
#define FIRST_LEVEL_BITS 9
#define LEVELS 5
#define HIGHEST_COUNT 128 /* leaves room for threads that add at once */
#define BUCKETS_BEFORE(level) (((1U << 2 * (level)) - 1) / 3 << FIRST_LEVEL_BITS)

uint8_t sample_filter[1 << SAMPLE_FILTER_BITS];
static const void *buckets[BUCKETS_BEFORE(LEVELS)][PLACES] __attribute__((aligned(64)));
static bool is_used[LEVELS];

static bool replace(unsigned level, const void *block, const void *from, const void *to)
{
    unsigned bits = FIRST_LEVEL_BITS + 2 * level;
    uint64_t hash = hash_mix(0, (uintptr_t)block);
    const void **bucket = buckets[BUCKETS_BEFORE(level) + (hash >> (64 - bits))];
    for (const void **place = bucket; place < bucket + PLACES; place++)
        if (__atomic_load_n(place, __ATOMIC_RELAXED) == from &&
            __sync_bool_compare_and_swap(place, from, to))
            return true;
    return false;
}

bool sample_set_add(const void *block)
{
    for (unsigned level = 0; level < LEVELS && *sample_counter(block) < HIGHEST_COUNT; level++) {
        __atomic_store_n(&is_used[level], true, __ATOMIC_RELAXED);
        if (replace(level, block, NULL, block)) {
            __sync_fetch_and_add(sample_counter(block), 1);
            return true;
        }
    }
    return false;
}

bool sample_set_take(const void *block)
{
    for (unsigned level = 0; block && level < LEVELS; level++) {
        if (__atomic_load_n(&is_used[level], __ATOMIC_RELAXED) &&
            replace(level, block, block, NULL)) {
            __sync_fetch_and_sub(sample_counter(block), 1);
            return true;
        }
    }
    return false;
}
