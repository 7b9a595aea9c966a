/* From the options to a tracker whose probes are all in place. */
#pragma once

#include "tracker/child.h"
#include "tracker/tracker.h"

/* Returns -1 after saying why a process named with -p cannot be tracked. */
int start_check_pids(const struct options *options);

/* Returns -1 after saying why not. tracker_stop is due either way. */
int tracker_start(struct tracker *tracker, struct held_child *calibration,
                  const struct held_child *command);
void tracker_stop(struct tracker *tracker);
