#include "analyze/reservations.h"

#include <sys/mman.h>

const char *category_name(enum category category)
{
    static const char *const names[CATEGORIES] = {"heap", "stack",  "code", "jit",
                                                  "file", "shared", "anon", "kernel"};
    return names[category];
}

/* Code in a memfd or in shared anonymous memory was made at run time. */
static bool is_on_disk(const struct owner *owner)
{
    return owner_has_file(owner) && !(owner->traits & OWNER_SYSV) &&
           strncmp(owner->backing->name, "/memfd:", strlen("/memfd:")) != 0 &&
           strcmp(owner->backing->name, "/dev/zero") != 0;
}

static enum category categorize(const struct owner *owner, bool executable)
{
    if (owner->traits & OWNER_KERNEL)
        return CATEGORY_KERNEL;
    if (owner->traits & OWNER_HEAP)
        return CATEGORY_HEAP;
    if (owner->traits & OWNER_STACK)
        return CATEGORY_STACK;
    if (executable)
        return is_on_disk(owner) ? CATEGORY_CODE : CATEGORY_JIT;
    if (owner->traits & OWNER_SHARED)
        return CATEGORY_SHARED;
    return is_on_disk(owner) ? CATEGORY_FILE : CATEGORY_ANON;
}

bool reservation_next(const struct region_map *map, struct reservation *reservation)
{
    const struct region *first = reservation->first ? reservation->after : region_map_from(map, 0);
    if (!first)
        return false;
    struct range range = {first->range.start, first->range.start};
    bool executable = false;
    const struct region *region = first;
    for (; region && region->range.start == range.end && regions_share_reservation(region, first);
         region = region_next(region)) {
        range.end = region->range.end;
        executable |= region->prot & PROT_EXEC;
    }
    *reservation =
        (struct reservation){range, first, region, categorize(&first->owner, executable)};
    return true;
}

const char *reservation_name(const struct reservation *reservation)
{
    return owner_name(&reservation->first->owner);
}

bool stretch_next(const struct reservation *reservation, struct stretch *stretch)
{
    const struct region *region = stretch->regions ? stretch->after : reservation->first;
    if (region == reservation->after)
        return false;
    *stretch = (struct stretch){
        .range = region->range, .committed = region->prot, .site = region->commit_site};
    for (; region != reservation->after && stretch->committed == !!region->prot &&
           stretch->site == region->commit_site;
         region = region_next(region)) {
        stretch->range.end = region->range.end;
        stretch->regions++;
    }
    stretch->after = region;
    return true;
}
