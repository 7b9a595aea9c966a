/* Which of a process's pages are resident. */
#pragma once

#include "model/regions.h"

#include <sys/types.h>

/* Resident bytes for each region, in the map's order, for the caller to free; NULL on failure. */
uint64_t *proc_measure_regions(pid_t pid, const struct region_map *regions);

/* Reads a target's memory, but only what is resident, so that looking changes nothing. */
struct target_memory {
    int memory, page_map;
};

void target_memory_open(struct target_memory *target, pid_t pid);
void target_memory_close(struct target_memory *target);

/* The bytes must lie in one page. */
bool target_memory_peek(const struct target_memory *target, uint64_t address, void *to,
                        size_t size);
