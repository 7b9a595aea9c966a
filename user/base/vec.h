/* A growing array. All zeroes is an empty one. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *at;                                                                      \
        size_t count, capacity;                                                                    \
    }

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->at))

#define VEC_RESERVE(vec, wanted)                                                                   \
    ((vec)->at = vec_reserve((vec)->at, &(vec)->capacity, wanted, VEC_ITEM_SIZE(vec)))

#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, (vec)->count + 1), (vec)->at[(vec)->count] = (__VA_ARGS__), (vec)->count++)

/* Grows to at least `wanted` items; the new ones are zeroed. */
#define VEC_EXTEND(vec, wanted)                                                                    \
    (VEC_RESERVE(vec, wanted), vec_zero_up_to((vec)->at, &(vec)->count, wanted, VEC_ITEM_SIZE(vec)))

/* The last item takes its place. */
#define VEC_REMOVE(vec, item) (*(item) = (vec)->at[(vec)->count - 1], (vec)->count--)

#define VEC_COPY(to, from)                                                                         \
    ((to)->at = must_copy((from)->at, (from)->count * VEC_ITEM_SIZE(from)),                        \
     (to)->count = (to)->capacity = (from)->count)

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->at, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

#define VEC_FREE(vec) (free((vec)->at), (vec)->at = NULL, (vec)->count = (vec)->capacity = 0)

#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->at) *item = (vec)->at; (item) && (item) < (vec)->at + (vec)->count;    \
         (item)++)

/* -1, 0 or 1, for sorting. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef VEC(char *) string_vec;

static inline void *vec_reserve(void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = wanted + wanted / 2 + 4;
    return must_have(reallocarray(items, *capacity, size));
}

static inline void vec_zero_up_to(void *items, size_t *count, size_t wanted, size_t size)
{
    if (wanted <= *count)
        return;
    memset((char *)items + *count * size, 0, (wanted - *count) * size);
    *count = wanted;
}

static inline void string_vec_free(string_vec *strings)
{
    VEC_EACH (string, strings)
        free(*string);
    VEC_FREE(strings);
}
