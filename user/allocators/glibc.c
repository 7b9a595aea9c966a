#include "allocators/glibc.h"

#include "proc/pages.h"

#define ARENA_SIZE (64ULL << 20) /* HEAP_MAX_SIZE, which is also its alignment */
#define CHUNK_IS_MAPPED 2
#define MOST_LOOKS 20000

/* The size of the allocator's mapping that starts at `address`; 0 if none does. */
static uint64_t heap_size_at(const struct target_memory *target, const struct region *region,
                             uint64_t address)
{
    union {
        struct {
            uint64_t arena, previous, size, accessible;
        } heap;
        struct {
            uint64_t previous_size, size;
        } chunk;
    } header;
    uint64_t room = region->range.end - address;
    if (!target_memory_peek(target, address, &header, sizeof(header)))
        return 0;
    if (address % ARENA_SIZE == 0 && header.heap.arena && header.heap.previous % ARENA_SIZE == 0 &&
        header.heap.size && header.heap.size <= header.heap.accessible &&
        header.heap.accessible == MIN(room, ARENA_SIZE))
        return ARENA_SIZE;
    uint64_t size = header.chunk.size - CHUNK_IS_MAPPED;
    return !header.chunk.previous_size && size % ARCH_PAGE_SIZE == 0 && size <= room ? size : 0;
}

void glibc_mark_heaps(struct region_map *reading, pid_t pid)
{
    struct target_memory target;
    uint64_t last_id = reading->count + 1;
    const struct region *region;
    int looks = 0;
    target_memory_open(&target, pid);
    for (uint64_t at = 0; looks < MOST_LOOKS && (region = region_map_from(reading, at));) {
        bool candidate = region->prot && !region->owner.traits && !region->owner.backing;
        uint64_t size = candidate ? heap_size_at(&target, region, region->range.start) : 0;
        looks += candidate;
        at = size ? region->range.start + size : region->range.end;
        if (size)
            region_map_set_owner(reading, (struct range){region->range.start, at},
                                 (struct owner){.id = ++last_id, .traits = OWNER_HEAP});
    }
    target_memory_close(&target);
}
