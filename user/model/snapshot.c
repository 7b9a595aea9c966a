#include "model/snapshot.h"

#include "record.h"

static void drop_unmapped_blocks(struct snapshot *child, const struct snapshot *parent)
{
    struct block_cursor cursor = {0};
    for (const struct block *block; (block = block_table_next(&parent->heap.blocks, &cursor));) {
        const struct region *region = region_map_at(&parent->regions, block->address & ~POOL_BIT);
        struct block dropped;
        if (region && region->dont_fork &&
            block_table_take(&child->heap.blocks, block->address, &dropped)) {
            heap_count_death(&child->heap, &dropped);
            annotations_end_block(&child->heap.annotations, dropped, UINT64_MAX);
        }
    }
}

void snapshot_fork(struct snapshot *child, const struct snapshot *parent)
{
    bool heap_is_cut = false;
    *child = (struct snapshot){.last_owner_id = parent->last_owner_id};
    heap_fork(&child->heap, &parent->heap);
    block_table_share(&child->touches, &parent->touches);
    REGIONS_IN (region, &parent->regions, RANGE_ALL) {
        if (!region->dont_fork)
            region_map_put(&child->regions, region);
        else if (!(region->owner.traits & OWNER_KERNEL))
            heap_is_cut = true;
    }
    if (heap_is_cut)
        drop_unmapped_blocks(child, parent);
}

void snapshot_touch(struct snapshot *snapshot, uint64_t address, site_id site, ticks time)
{
    struct block page = {address & ~(ARCH_PAGE_SIZE - 1), ARCH_PAGE_SIZE, site, time};
    struct block earlier;
    block_table_take(&snapshot->touches, page.address, &earlier);
    snapshot->dropped_touches += !block_table_add(&snapshot->touches, &page);
}

typedef VEC(struct block) block_vec;

static void list_touches(const struct block_table *touches, struct range range, block_vec *pages)
{
    const uint64_t most_pages_tried =
        1 << 20; /* beyond that, it is quicker to go through the table */
    struct block_cursor cursor = {0};
    const struct block *page;
    if (range_size(range) / ARCH_PAGE_SIZE > most_pages_tried) {
        while ((page = block_table_next(touches, &cursor)))
            if (range_holds(range, page->address))
                VEC_PUSH(pages, *page);
        return;
    }
    for (; touches->shards && range.start < range.end; range.start += ARCH_PAGE_SIZE)
        if ((page = block_table_find(touches, range.start)))
            VEC_PUSH(pages, *page);
}

void snapshot_move_touches(struct snapshot *snapshot, struct range from, struct range to)
{
    block_vec pages = {0};
    list_touches(&snapshot->touches, from, &pages);
    VEC_EACH (page, &pages)
        block_table_take(&snapshot->touches, page->address, page);
    VEC_EACH (page, &pages)
        if (page->address - from.start < range_size(to))
            snapshot_touch(snapshot, page->address - from.start + to.start, page->site, page->born);
    VEC_FREE(&pages);
}

void snapshot_free(struct snapshot *snapshot)
{
    region_map_clear(&snapshot->regions);
    heap_clear(&snapshot->heap);
    block_table_clear(&snapshot->touches);
}
