/* Sums the pages that faults made resident, by the site that touched them. */
#pragma once

#include "model/heap.h"
#include "model/page_set.h"

/* For each site id, bytes and (in `parts`) whole faults; the caller's to free. Without `resident`,
 * every touched page counts. */
struct amount *touches_by_site(const struct block_table *touches, size_t sites,
                               struct page_set *resident);
