/* /proc/PID/maps as regions, each line a reservation of its own. */
#pragma once

#include "model/regions.h"

#include <sys/types.h>

/* False if the process is gone. */
bool proc_read_maps(pid_t pid, struct region_map *reading);

/* Changes `text`. Lines that are not a mapping's are passed over. */
void proc_parse_maps(char *text, struct region_map *reading);

/* The range at the start of a line; returns what follows it, or NULL. */
char *proc_parse_range(const char *line, struct range *range);
