/* Ranges of addresses; the end is not included. */
#pragma once

#include "arch.h"
#include "base/vec.h"

#include <stdint.h>
#include <sys/param.h>

struct range {
    uint64_t start, end;
};

typedef VEC(struct range) range_vec;

#define RANGE_ALL ((struct range){0, UINT64_MAX})

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

static inline bool range_is_empty(struct range range)
{
    return range.start >= range.end;
}

static inline bool range_holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

static inline struct range range_overlap(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

static inline uint64_t round_up(uint64_t value, unsigned shift)
{
    uint64_t mask = (1ULL << shift) - 1;
    return (value + mask) & ~mask;
}

/* The pages that a system call's start and length name. Those of a failed call can be anything. */
static inline struct range range_of_pages(uint64_t start, uint64_t length, unsigned page_shift)
{
    start = MIN(start, ARCH_USER_END) & ~(ARCH_PAGE_SIZE - 1);
    length = round_up(MIN(length, ARCH_USER_END), page_shift ? page_shift : ARCH_PAGE_SHIFT);
    return (struct range){start, start + length};
}
