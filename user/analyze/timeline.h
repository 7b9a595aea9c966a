/* A process's memory over time, in a bounded number of evenly spaced points. */
#pragma once

#include "analyze/reservations.h"
#include "model/snapshot.h"

struct timeline_point {
    ticks time;
    uint64_t committed[CATEGORIES];
    uint64_t malloc_bytes;
};

/* All zeroes is an empty one. */
struct timeline {
    VEC(struct timeline_point) points;
    ticks stride;
};

/* Adds a point if one is due, or if `last` says that no other will follow. False if it adds none.
 */
bool timeline_sample(struct timeline *timeline, const struct snapshot *snapshot, ticks now,
                     bool last);
