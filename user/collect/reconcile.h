/* Corrects a snapshot's regions from a reading of /proc. */
#pragma once

#include "model/snapshot.h"

/* Leaves the `touched` ranges alone, and keeps each owner that the reading does not contradict.
 * Returns the number of ranges corrected, less those that change without a call: the growth of the
 * main stack and the kernel's own mappings. Sorts `touched`. */
uint64_t reconcile(struct snapshot *snapshot, const struct region_map *reading, range_vec *touched);
