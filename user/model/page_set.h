/* Which pages of some ranges were resident at one moment. Its size follows what is resident,
 * however vast the ranges are. */
#pragma once

#include "base/range.h"

/* All zeroes is an empty one. */
struct page_set {
    range_vec extents;  /* that were looked at, by address */
    range_vec resident; /* by address */
    size_t last_used;   /* of `resident` */
};

/* For each, the range must lie above all that it was given before. */
void page_set_add(struct page_set *set, struct range extent);
void page_set_mark(struct page_set *set, struct range resident);
void page_set_free(struct page_set *set);

/* The extent that holds the address, or NULL. */
const struct range *page_set_extent(const struct page_set *set, uint64_t address);

/* How many of the range's bytes lie in resident pages. */
uint64_t page_set_resident(struct page_set *set, struct range range);
