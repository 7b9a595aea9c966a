#include "proc/pages.h"

#include "base/id_map.h"
#include "proc/maps.h"
#include "proc/proc.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_PRESENT (1ULL << 63)
#define PAGE_FRAME ((1ULL << 55) - 1)
#define ENTRIES_A_READ 4096

static ssize_t read_entries(int page_map, uint64_t address, uint64_t *entries, size_t count)
{
    off_t offset = (off_t)(address / ARCH_PAGE_SIZE * sizeof(*entries));
    return pread(page_map, entries, count * sizeof(*entries), offset) / (ssize_t)sizeof(*entries);
}

/* A page that was only read is present, as the shared page of zeroes, but is no part of RSS. */
static uint64_t find_zero_frame(void)
{
    uint64_t entry = 0;
    volatile char *page = mmap(NULL, ARCH_PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return 0;
    int page_map = proc_open(getpid(), "pagemap", O_RDONLY);
    if (*page == 0)
        read_entries(page_map, (uintptr_t)page, &entry, 1);
    close(page_map);
    munmap((void *)page, ARCH_PAGE_SIZE);
    return entry & PAGE_FRAME;
}

void target_memory_open(struct target_memory *target, pid_t pid)
{
    *target = (struct target_memory){pid, proc_open(pid, "pagemap", O_RDONLY), find_zero_frame()};
}

void target_memory_close(struct target_memory *target)
{
    close(target->page_map);
}

/* Counts resident bytes, up to `most`, and marks them in `extent` unless that is NULL. */
static uint64_t scan(const struct target_memory *target, struct range range, uint64_t most,
                     struct page_extent *extent)
{
    uint64_t entries[ENTRIES_A_READ];
    uint64_t bytes = 0;
    while (!range_is_empty(range) && bytes < most) {
        ssize_t count = read_entries(target->page_map, range.start, entries,
                                     MIN(ENTRIES_A_READ, range_size(range) / ARCH_PAGE_SIZE));
        if (count <= 0)
            break;
        for (ssize_t i = 0; i < count; i++, range.start += ARCH_PAGE_SIZE) {
            uint64_t frame = entries[i] & PAGE_FRAME;
            if (!(entries[i] & PAGE_PRESENT) || (frame && frame == target->zero_frame))
                continue;
            bytes += ARCH_PAGE_SIZE;
            if (extent)
                page_extent_mark(extent, range.start);
        }
    }
    return MIN(bytes, most);
}

void target_memory_find_resident(const struct target_memory *target, struct page_extent *extent,
                                 uint64_t most)
{
    scan(target, extent->range, most, extent);
}

struct measurement {
    const struct target_memory *target;
    const struct region_map *regions;
    struct id_map places; /* a region's start -> its place in `resident`, plus 1 */
    uint64_t *resident;
};

static void credit(struct measurement *measurement, const struct region *region, uint64_t bytes)
{
    measurement->resident[id_map_get(&measurement->places, region->range.start) - 1] += bytes;
}

/* The kernel merges mappings that we keep apart. Only then is the page map needed, and not for the
 * largest of them, which has whatever is left: so a vast reservation costs nothing. */
static void share_out(struct measurement *measurement, struct range mapping, uint64_t resident)
{
    const struct region *largest = NULL;
    uint64_t most = 0;
    REGIONS_IN (region, measurement->regions, mapping) {
        uint64_t size = range_size(range_overlap(region->range, mapping));
        largest = size > most ? region : largest;
        most = MAX(most, size);
    }
    REGIONS_IN (region, measurement->regions, mapping) {
        uint64_t bytes =
            region == largest
                ? 0
                : scan(measurement->target, range_overlap(region->range, mapping), resident, NULL);
        credit(measurement, region, bytes);
        resident -= bytes;
    }
    if (largest)
        credit(measurement, largest, MIN(resident, most));
}

uint64_t *target_memory_measure(const struct target_memory *target,
                                const struct region_map *regions)
{
    char *text = proc_read(target->pid, "smaps");
    if (!text || !*text) {
        free(text);
        return NULL;
    }
    struct measurement measurement = {target, regions,
                                      .resident = must_calloc(regions->count, sizeof(uint64_t))};
    REGIONS_IN (region, regions, RANGE_ALL)
        id_map_put(&measurement.places, region->range.start, measurement.places.count + 1);

    struct range mapping = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct range next;
        if (proc_parse_range(line, &next))
            mapping = next;
        else if (strncmp(line, "Rss:", strlen("Rss:")) == 0)
            share_out(&measurement, mapping, proc_parse_bytes(line, "Rss:"));
    }
    id_map_clear(&measurement.places);
    free(text);
    return measurement.resident;
}

bool memory_window_fetch(struct memory_window *window, struct range wanted)
{
    uint64_t entries[WINDOW_PAGES];
    uint64_t start = wanted.start & ~(ARCH_PAGE_SIZE - 1);
    bool follows = start - window->held.start <= range_size(window->held) + ARCH_PAGE_SIZE;
    size_t pages =
        follows ? MIN(WINDOW_PAGES, 2 + 2 * range_size(window->held) / ARCH_PAGE_SIZE) : 2;
    ssize_t known =
        start < ARCH_USER_END ? read_entries(window->target->page_map, start, entries, pages) : 0;
    for (pages = 0; (ssize_t)pages < known && entries[pages] & PAGE_PRESENT;)
        pages++;
    struct iovec ours = {window->bytes, pages * ARCH_PAGE_SIZE};
    struct iovec theirs = {(void *)start, ours.iov_len};
    ssize_t size = pages ? process_vm_readv(window->target->pid, &ours, 1, &theirs, 1, 0) : 0;
    window->held = (struct range){start, start + MAX(size, 0)};
    return size > 0 && wanted.end <= window->held.end;
}
