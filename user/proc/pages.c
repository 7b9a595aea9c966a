#include "proc/pages.h"

#include "base/id_map.h"
#include "proc/maps.h"
#include "proc/proc.h"

#include <fcntl.h>
#include <sys/mman.h>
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

struct measurement {
    const struct region_map *regions;
    struct id_map places; /* a region's start -> its place in `resident`, plus 1 */
    uint64_t *resident;
    int page_map;
    uint64_t zero_frame;
};

static uint64_t count_present(const struct measurement *measurement, struct range range,
                              uint64_t most)
{
    uint64_t entries[ENTRIES_A_READ];
    uint64_t bytes = 0;
    while (!range_is_empty(range) && bytes < most) {
        ssize_t count = read_entries(measurement->page_map, range.start, entries,
                                     MIN(ENTRIES_A_READ, range_size(range) / ARCH_PAGE_SIZE));
        if (count <= 0)
            break;
        for (ssize_t i = 0; i < count; i++) {
            uint64_t frame = entries[i] & PAGE_FRAME;
            if (entries[i] & PAGE_PRESENT && (!frame || frame != measurement->zero_frame))
                bytes += ARCH_PAGE_SIZE;
        }
        range.start += count * ARCH_PAGE_SIZE;
    }
    return MIN(bytes, most);
}

/* The kernel merges mappings that we keep apart. Only then is the page map needed. */
static void share_out(struct measurement *measurement, struct range mapping, uint64_t resident)
{
    REGIONS_IN (region, measurement->regions, mapping) {
        struct range part = range_overlap(region->range, mapping);
        uint64_t bytes = part.end == mapping.end || resident == mapping.end - part.start
                             ? MIN(resident, range_size(part))
                             : count_present(measurement, part, resident);
        measurement->resident[id_map_get(&measurement->places, region->range.start) - 1] += bytes;
        resident -= bytes;
    }
}

uint64_t *proc_measure_regions(pid_t pid, const struct region_map *regions)
{
    char *text = proc_read(pid, "smaps");
    if (!text || !*text) {
        free(text);
        return NULL;
    }
    struct measurement measurement = {
        .regions = regions,
        .resident = must_calloc(regions->count, sizeof(uint64_t)),
        .page_map = proc_open(pid, "pagemap", O_RDONLY),
        .zero_frame = find_zero_frame(),
    };
    REGIONS_IN (region, regions, RANGE_ALL)
        id_map_put(&measurement.places, region->range.start, measurement.places.count + 1);

    struct range mapping = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct range next;
        if (proc_parse_range(line, &next))
            mapping = next;
        else if (strncmp(line, "Rss:", strlen("Rss:")) == 0)
            share_out(&measurement, mapping, strtoull(line + strlen("Rss:"), NULL, 10) * 1024);
    }
    close(measurement.page_map);
    id_map_clear(&measurement.places);
    free(text);
    return measurement.resident;
}

void target_memory_open(struct target_memory *target, pid_t pid)
{
    target->memory = proc_open(pid, "mem", O_RDONLY);
    target->page_map = proc_open(pid, "pagemap", O_RDONLY);
}

void target_memory_close(struct target_memory *target)
{
    close(target->memory);
    close(target->page_map);
}

bool target_memory_peek(const struct target_memory *target, uint64_t address, void *to, size_t size)
{
    uint64_t entry = 0;
    read_entries(target->page_map, address, &entry, 1);
    return entry & PAGE_PRESENT && pread(target->memory, to, size, (off_t)address) == (ssize_t)size;
}
