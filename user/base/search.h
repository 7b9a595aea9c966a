#pragma once

#include "base/vec.h"

#include <stdint.h>

/* How many items of a vector that is sorted by a 64-bit `field` have it at or below `key`. */
#define VEC_COUNT_UP_TO(vec, field, key)                                                           \
    count_up_to((vec)->at, (vec)->count, VEC_ITEM_SIZE(vec),                                       \
                offsetof(__typeof__(*(vec)->at), field), key)

static inline size_t count_up_to(const void *items, size_t count, size_t size, size_t offset,
                                 uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size + offset) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
