#include "model/page_set.h"

void page_set_add(struct page_set *set, struct range extent)
{
    VEC_PUSH(&set->extents, extent);
}

void page_set_mark(struct page_set *set, struct range resident)
{
    range_vec_append(&set->resident, resident);
}

void page_set_free(struct page_set *set)
{
    VEC_FREE(&set->extents);
    VEC_FREE(&set->resident);
}

const struct range *page_set_extent(const struct page_set *set, uint64_t address)
{
    size_t place = VEC_COUNT_UP_TO(&set->extents, end, address);
    return place < set->extents.count && range_holds(set->extents.at[place], address)
               ? &set->extents.at[place]
               : NULL;
}

uint64_t page_set_resident(struct page_set *set, struct range range)
{
    const range_vec *runs = &set->resident;
    uint64_t bytes = 0;
    if (range_is_empty(range))
        return 0;
    if (set->last_used >= runs->count || !range_holds(runs->at[set->last_used], range.start))
        set->last_used = VEC_COUNT_UP_TO(runs, end, range.start);
    for (size_t i = set->last_used; i < runs->count && runs->at[i].start < range.end; i++)
        bytes += range_size(range_overlap(range, runs->at[i]));
    return bytes;
}
