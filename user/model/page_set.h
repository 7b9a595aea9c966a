/* Which pages of some ranges were resident at one moment. */
#pragma once

#include "base/range.h"

struct page_extent {
    struct range range;
    uint64_t *bits; /* NULL if none is resident */
};

/* All zeroes is an empty one. */
struct page_set {
    VEC(struct page_extent) extents; /* by address */
    size_t last_used;
};

/* The range must lie above all others. */
struct page_extent *page_set_add(struct page_set *set, struct range range);
void page_extent_mark(struct page_extent *extent, uint64_t address);
void page_set_free(struct page_set *set);

/* The extent that holds the address, or NULL. */
const struct page_extent *page_set_extent(struct page_set *set, uint64_t address);

/* How many of the range's bytes lie in resident pages. */
uint64_t page_set_resident(struct page_set *set, struct range range);
