#include "model/page_set.h"

struct page_extent *page_set_add(struct page_set *set, struct range range)
{
    size_t place = VEC_PUSH(&set->extents, (struct page_extent){.range = range});
    return &set->extents.at[place];
}

void page_extent_mark(struct page_extent *extent, uint64_t address)
{
    uint64_t page = (address - extent->range.start) / ARCH_PAGE_SIZE;
    if (!extent->bits)
        extent->bits =
            must_calloc(range_size(extent->range) / ARCH_PAGE_SIZE / 64 + 1, sizeof(uint64_t));
    extent->bits[page / 64] |= 1ULL << page % 64;
}

void page_set_free(struct page_set *set)
{
    VEC_EACH (extent, &set->extents)
        free(extent->bits);
    VEC_FREE(&set->extents);
}

/* The place of the first extent that ends above the address. */
static size_t place_from(struct page_set *set, uint64_t address)
{
    size_t low = set->last_used;
    if (low < set->extents.count && range_holds(set->extents.at[low].range, address))
        return low;
    low = 0;
    for (size_t high = set->extents.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (set->extents.at[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return set->last_used = low;
}

const struct page_extent *page_set_extent(struct page_set *set, uint64_t address)
{
    size_t place = place_from(set, address);
    return place < set->extents.count && range_holds(set->extents.at[place].range, address)
               ? &set->extents.at[place]
               : NULL;
}

static uint64_t resident_in(const struct page_extent *extent, struct range range)
{
    uint64_t bytes = 0;
    while (extent->bits && !range_is_empty(range)) {
        uint64_t page = (range.start - extent->range.start) / ARCH_PAGE_SIZE;
        uint64_t rest_of_word = extent->bits[page / 64] >> page % 64;
        uint64_t next =
            extent->range.start + (rest_of_word ? page + 1 : (page | 63) + 1) * ARCH_PAGE_SIZE;
        bytes += rest_of_word & 1 ? MIN(next, range.end) - range.start : 0;
        range.start = next;
    }
    return bytes;
}

uint64_t page_set_resident(struct page_set *set, struct range range)
{
    uint64_t bytes = 0;
    for (size_t i = place_from(set, range.start);
         i < set->extents.count && set->extents.at[i].range.start < range.end; i++)
        bytes += resident_in(&set->extents.at[i], range_overlap(range, set->extents.at[i].range));
    return bytes;
}
