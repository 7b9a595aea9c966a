/* The names that a JIT lists in /tmp/perf-PID.map: lines of "START SIZE NAME", in hex. */
#pragma once

#include "model/sites.h"

/* Names the frames of anonymous code from `first` on. Of lines that overlap, the last holds. */
void perf_map_name_frames(FILE *map, struct site_table *table, frame_id first);
