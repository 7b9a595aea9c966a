#include "allocators/glibc_walk.h"

#include "allocators/glibc_arenas.h"

#define ATTEMPTS 3
#define PROGRESS_BYTES (64 << 20)

struct walk {
    struct heap_state *state;
    struct glibc_process process;
    bool show_progress;
    uint64_t walked, total; /* bytes */
};

static void note_progress(struct walk *walk, uint64_t bytes)
{
    bool due = (walk->walked + bytes) / PROGRESS_BYTES != walk->walked / PROGRESS_BYTES;
    walk->walked += bytes;
    if (due && walk->show_progress)
        fprintf(stderr, "nmt-bpf: walking the heap: %d%%\r",
                (int)(100 * MIN(walk->walked, walk->total) / walk->total));
}

static enum span_state state_of(const struct walk *walk, const struct glibc_heap *heap,
                                uint64_t address, const struct glibc_chunk *chunk,
                                const struct glibc_chunk *next)
{
    if (!(next->size & PREVIOUS_IN_USE) || glibc_is_fast(heap, address))
        return SPAN_FREE;
    bool cached = chunk->size <= (LARGEST_CACHED_CHUNK | CHUNK_FLAGS) && chunk->key &&
                  chunk->key == walk->process.cache_key;
    return cached ? SPAN_CACHED : SPAN_USED;
}

/* Only the header need be resident. */
static bool read_chunk(struct walk *walk, uint64_t address, struct glibc_chunk *chunk)
{
    chunk->key = 0;
    return memory_window_read(&walk->process.window, address, chunk, sizeof(*chunk)) ||
           memory_window_read(&walk->process.window, address, chunk, CHUNK_HEADER_SIZE);
}

/* Moves `*at` as far as the chunks make sense, and returns why not further. A heap ends with its
 * top chunk, which is free, or else with two headers that hold nothing. */
static const char *walk_chunks(struct walk *walk, const struct glibc_heap *heap,
                               struct heap_part *part, uint64_t *at)
{
    static const char unreadable[] = "a chunk's header is not in RAM";
    static const char scattered[] = "the heap is in pieces, as brk failed or the program called it";
    struct glibc_chunk chunk;
    if (!read_chunk(walk, *at, &chunk))
        return unreadable;
    while (heap->range.end - *at > SMALLEST_CHUNK ||
           (chunk.size & ~CHUNK_FLAGS) == SMALLEST_CHUNK) {
        struct glibc_chunk next = {.previous_size = chunk.size & ~CHUNK_FLAGS};
        uint64_t size = chunk.size & ~CHUNK_FLAGS;
        if (size == CHUNK_HEADER_SIZE && heap->kind == HEAP_MAIN)
            return scattered;
        if (size < SMALLEST_CHUNK || size % CHUNK_ALIGNMENT || size > heap->range.end - *at ||
            chunk.size & CHUNK_IS_MAPPED)
            return "a chunk's size is out of bounds";
        if (*at + size < heap->range.end && !read_chunk(walk, *at + size, &next))
            return unreadable;
        if (!(next.size & PREVIOUS_IN_USE) && next.previous_size != size)
            return "a free chunk's two sizes disagree";
        struct span span = {{*at, *at + size},
                            {*at + CHUNK_HEADER_SIZE, *at + size + sizeof(uint64_t)},
                            state_of(walk, heap, *at, &chunk, &next)};
        heap_part_add(walk->state, part, &span);
        note_progress(walk, size);
        *at += size;
        chunk = next;
    }
    *at = heap->range.end;
    return heap->is_scattered ? scattered : NULL;
}

static struct heap_part walk_once(struct walk *walk, const struct glibc_heap *heap)
{
    struct heap_part part = {.kind = heap->kind, .range = heap->range, .arena = heap->arena};
    heap_part_begin(walk->state, &part);
    part.problem_at = MIN(heap->first_chunk, heap->range.end);
    part.problem = walk_chunks(walk, heap, &part, &part.problem_at);
    heap_part_cover(walk->state, &part, heap->range, part.problem_at);
    if (heap->kind == HEAP_THREAD)
        part.figures.reserved_bytes = THREAD_HEAP_SIZE;
    return part;
}

/* Of several attempts, the one that got furthest is kept. */
static void walk_heap(struct walk *walk, struct glibc_heap *heap)
{
    struct heap_part best = walk_once(walk, heap);
    for (int attempt = 1; attempt < ATTEMPTS && best.problem; attempt++) {
        glibc_refresh(&walk->process, heap);
        struct heap_part again = walk_once(walk, heap);
        bool better = !again.problem || again.problem_at > best.problem_at;
        heap_part_discard(better ? &best : &again);
        best = better ? again : best;
    }
    heap_part_keep(walk->state, &best);
}

/* An aligned block has a second header further in, but only the first says what was mapped. */
static void walk_mapped_blocks(struct walk *walk, const struct region_map *regions)
{
    struct heap_part part = {.kind = HEAP_MAPPED};
    uint64_t done = 0;
    range_vec heaps = {0};
    VEC_EACH (heap, &walk->process.heaps)
        VEC_PUSH(&heaps, heap->range);
    VEC_SORT(&heaps, range_compare_starts);
    REGIONS_IN (region, regions, RANGE_ALL) {
        struct glibc_chunk chunk;
        uint64_t start = region->range.start;
        if (start < done || !region->prot || !(region->owner.traits & OWNER_HEAP) ||
            ranges_overlap(&heaps, region->range) || !read_chunk(walk, start, &chunk) ||
            chunk.previous_size || chunk.size % ARCH_PAGE_SIZE != CHUNK_IS_MAPPED)
            continue;
        struct range range = {start, start + chunk.size - CHUNK_IS_MAPPED};
        const struct region *last = region_map_at(regions, range.end - 1);
        if (range_is_empty(range) || !last || last->owner.id != region->owner.id)
            continue;
        heap_part_add(walk->state, &part,
                      &(struct span){range, {start + CHUNK_HEADER_SIZE, range.end}, SPAN_USED});
        heap_part_cover(walk->state, &part, range, range.end);
        id_map_put(&walk->state->mapped_owners, region->owner.id, true);
        done = range.end;
    }
    VEC_FREE(&heaps);
    if (part.figures.used_blocks)
        heap_part_keep(walk->state, &part);
}

void glibc_walk(struct heap_state *state, const struct region_map *regions,
                const struct target_memory *target, bool show_progress)
{
    struct walk *walk = must_calloc(1, sizeof(*walk));
    struct id_map refreshed = {0};
    walk->state = state;
    walk->show_progress = show_progress;
    walk->process.window.target = target;
    glibc_find_heaps(&walk->process, regions);
    VEC_EACH (heap, &walk->process.heaps)
        walk->total += range_size(heap->range);
    VEC_EACH (heap, &walk->process.heaps) {
        if (!id_map_get(&refreshed, heap->arena))
            glibc_refresh(&walk->process, heap);
        id_map_put(&refreshed, heap->arena, true);
        walk_heap(walk, heap);
    }
    if (walk->process.heaps.count)
        walk_mapped_blocks(walk, regions);
    if (show_progress && walk->walked >= PROGRESS_BYTES)
        fputs("\033[K", stderr);
    id_map_clear(&refreshed);
    glibc_process_free(&walk->process);
    free(walk);
}
