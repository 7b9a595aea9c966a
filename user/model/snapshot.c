#include "model/snapshot.h"

#include "record.h"

static void drop_unmapped_blocks(struct snapshot *child, const struct snapshot *parent)
{
    struct block_cursor cursor = {0};
    for (const struct block *block; (block = block_table_next(&parent->heap.blocks, &cursor));) {
        const struct region *region = region_map_at(&parent->regions, block->address & ~POOL_BIT);
        struct block dropped;
        if (region && region->dont_fork &&
            block_table_take(&child->heap.blocks, block->address, &dropped))
            heap_count_death(&child->heap, &dropped);
    }
}

void snapshot_fork(struct snapshot *child, const struct snapshot *parent)
{
    bool heap_is_cut = false;
    *child = (struct snapshot){.last_owner_id = parent->last_owner_id};
    heap_fork(&child->heap, &parent->heap);
    REGIONS_IN (region, &parent->regions, RANGE_ALL) {
        if (!region->dont_fork)
            region_map_put(&child->regions, region);
        else if (!(region->owner.traits & OWNER_KERNEL))
            heap_is_cut = true;
    }
    if (heap_is_cut)
        drop_unmapped_blocks(child, parent);
}

void snapshot_free(struct snapshot *snapshot)
{
    region_map_clear(&snapshot->regions);
    heap_clear(&snapshot->heap);
}
