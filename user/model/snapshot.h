/* One process's state after its last promoted generation. All reports read this. */
#pragma once

#include "model/heap.h"
#include "model/regions.h"

struct snapshot {
    struct region_map regions;
    struct heap heap;
    uint64_t last_owner_id;
    uint64_t corrections; /* ranges in which /proc differed from what the records told */
};

void snapshot_fork(struct snapshot *child, const struct snapshot *parent);
void snapshot_free(struct snapshot *snapshot);
