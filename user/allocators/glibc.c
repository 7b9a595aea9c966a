#include "allocators/glibc.h"

#include "allocators/glibc_layout.h"
#include "proc/pages.h"

#define MOST_LOOKS                                                                                 \
    (1 << 18) /* glibc maps up to 65,536 blocks, and a process has as many mappings */

/* The size of the allocator's mapping that starts at `address`; 0 if none does. */
static uint64_t heap_size_at(struct memory_window *window, const struct region *region,
                             uint64_t address)
{
    union {
        struct glibc_thread_heap heap;
        struct glibc_chunk chunk;
    } header;
    uint64_t room = region->range.end - address;
    if (!memory_window_read(window, address, &header, sizeof(header)))
        return 0;
    if (address % THREAD_HEAP_SIZE == 0 && header.heap.arena &&
        header.heap.previous % THREAD_HEAP_SIZE == 0 && header.heap.size &&
        header.heap.size <= header.heap.accessible &&
        header.heap.accessible == MIN(room, THREAD_HEAP_SIZE))
        return THREAD_HEAP_SIZE;
    uint64_t size = header.chunk.size - CHUNK_IS_MAPPED;
    return !header.chunk.previous_size && size % ARCH_PAGE_SIZE == 0 && size <= room ? size : 0;
}

void glibc_mark_heaps(struct region_map *reading, pid_t pid)
{
    struct target_memory target;
    uint64_t last_id = reading->count + 1;
    const struct region *region;
    int looks = 0;
    struct memory_window *window = must_calloc(1, sizeof(*window));
    target_memory_open(&target, pid);
    window->target = &target;
    for (uint64_t at = 0; looks < MOST_LOOKS && (region = region_map_from(reading, at));) {
        bool candidate = region->prot && !region->owner.traits && !region->owner.backing;
        uint64_t size = candidate ? heap_size_at(window, region, region->range.start) : 0;
        looks += candidate;
        at = size ? region->range.start + size : region->range.end;
        if (size)
            region_map_set_owner(reading, (struct range){region->range.start, at},
                                 (struct owner){.id = ++last_id, .traits = OWNER_HEAP});
    }
    target_memory_close(&target);
    free(window);
}
