/* The addresses of the sampled blocks that are live. It takes no lock, so it is safe in a signal
 * handler and in the child of a fork. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SAMPLE_FILTER_BITS 16

/* How many of the addresses have a hash that starts with these bits. */
extern uint8_t sample_filter[1 << SAMPLE_FILTER_BITS] __attribute__((visibility("hidden")));

static inline uint8_t *sample_counter(const void *block)
{
    return &sample_filter[(uint32_t)(uintptr_t)block * 0x9e3779b1 >> (32 - SAMPLE_FILTER_BITS)];
}

/* All that most frees pay. Its own block's count was raised before a thread got that block, so a
 * plain read will do. */
static inline bool sample_set_may_hold(const void *block)
{
    return __builtin_expect(*sample_counter(block) != 0, 0);
}

/* False if there is no room. */
bool sample_set_add(const void *block);

/* False if it was not there. */
bool sample_set_take(const void *block);
