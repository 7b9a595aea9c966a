#include "analyze/timeline.h"

#define MOST_POINTS 400

static void thin_out(struct timeline *timeline)
{
    timeline->points.count /= 2;
    for (size_t i = 0; i < timeline->points.count; i++)
        timeline->points.at[i] = timeline->points.at[2 * i];
    timeline->stride = timeline->points.at[timeline->points.count - 1].time -
                       timeline->points.at[timeline->points.count - 2].time;
}

bool timeline_sample(struct timeline *timeline, const struct snapshot *snapshot, ticks now,
                     bool last)
{
    size_t count = timeline->points.count;
    if (count && !last && now <= timeline->points.at[count - 1].time + timeline->stride)
        return false;
    if (count == MOST_POINTS)
        thin_out(timeline);
    struct timeline_point point = {.time = now, .malloc_bytes = snapshot->heap.totals.bytes};
    for (struct reservation each = {0}; reservation_next(&snapshot->regions, &each);)
        REGIONS_IN (region, &snapshot->regions, each.range)
            point.committed[each.category] += region->prot ? range_size(region->range) : 0;
    VEC_PUSH(&timeline->points, point);
    return true;
}
