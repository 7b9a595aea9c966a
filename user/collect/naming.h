/* The tags and names that a program gives to ranges and threads. */
#pragma once

#include "collect/event.h"

void naming_tag_range(struct snapshot *snapshot, const struct event *event);
void naming_name_range(struct region_map *map, const struct mapping_event *call);

/* Names the reservation at `call->start`, if it is the stack of a thread but the first. */
void naming_name_stack(struct region_map *map, const struct mapping_event *call);

/* The run of regions that share the owner of this one. */
struct range naming_reservation_of(const struct region_map *map, const struct region *region);
