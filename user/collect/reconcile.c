#include "collect/reconcile.h"

/* /proc gives shared and hugetlb anonymous memory a file of the kernel's own, and on overlayfs its
 * device need not be the one that BPF saw. */
static bool same_memory(const struct owner *known, const struct owner *read)
{
    if ((known->traits ^ read->traits) & (OWNER_SHARED | OWNER_KERNEL))
        return false;
    if (!owner_has_file(known))
        return !owner_has_file(read) || known->traits & OWNER_SHARED || known->page_shift;
    return owner_has_file(read) && known->backing->inode == read->backing->inode &&
           known->origin == read->origin;
}

/* The kernel drops a name when the range is mapped anew, though the reservation stays. */
static bool is_renamed(const struct owner *known, const struct owner *read)
{
    return owner_is_plain_anonymous(known) && !((known->traits | read->traits) & OWNER_STACK) &&
           strcmp(owner_name(known), owner_name(read)) != 0;
}

/* The stack grows downwards, so its new part joins the reservation above. */
static void adopt(struct snapshot *snapshot, const struct region *read, struct range range,
                  uint64_t first_id)
{
    struct region part = *read;
    const struct region *above = region_map_at(&snapshot->regions, range.end);
    part.range = range;
    part.owner.id += first_id;
    if (above && range.end < read->range.end &&
        read->owner.traits & above->owner.traits & OWNER_STACK)
        part.owner = above->owner;
    snapshot->last_owner_id = MAX(snapshot->last_owner_id, part.owner.id);
    region_map_put(&snapshot->regions, &part);
}

/* The region at `address`, if any. Lowers `end` to where that answer changes. */
static const struct region *look_at(const struct region_map *map, uint64_t address, uint64_t *end)
{
    const struct region *region = region_map_from(map, address);
    if (!region)
        return NULL;
    bool holds = range_holds(region->range, address);
    *end = MIN(*end, holds ? region->range.end : region->range.start);
    return holds ? region : NULL;
}

static uint64_t reconcile_range(struct snapshot *snapshot, const struct region_map *reading,
                                struct range range, uint64_t first_id)
{
    uint64_t corrected = 0;
    for (struct range part = range; part.start < range.end;
         part = (struct range){part.end, range.end}) {
        const struct region *known = look_at(&snapshot->regions, part.start, &part.end);
        const struct region *read = look_at(reading, part.start, &part.end);
        if (read && (!known || !same_memory(&known->owner, &read->owner))) {
            corrected += known || !(read->owner.traits & OWNER_KERNEL ||
                                    (read->owner.traits & OWNER_STACK && read->owner.backing));
            adopt(snapshot, read, part, first_id);
        } else if (read && read->prot != known->prot) {
            corrected++;
            region_map_protect(&snapshot->regions, part, read->prot, SITE_UNKNOWN);
        } else if (!read && known) {
            corrected++;
            region_map_release(&snapshot->regions, part);
        } else if (read && is_renamed(&known->owner, &read->owner)) {
            region_map_name(&snapshot->regions, part, read->owner.backing);
        }
    }
    return corrected;
}

uint64_t reconcile(struct snapshot *snapshot, const struct region_map *reading, range_vec *touched)
{
    uint64_t first_id = snapshot->last_owner_id;
    uint64_t corrected = 0;
    uint64_t from = 0;
    VEC_SORT(touched, range_compare_starts);
    VEC_EACH (range, touched) {
        corrected +=
            reconcile_range(snapshot, reading, (struct range){from, range->start}, first_id);
        from = MAX(from, range->end);
    }
    return corrected +
           reconcile_range(snapshot, reading, (struct range){from, UINT64_MAX}, first_id);
}
