/* Brings every space up to date, and makes a report of them. */
#pragma once

#include "tracker/output.h"
#include "tracker/tracker.h"

/* Takes in all records until now, reads /proc, and counts the tracker's own figures. */
void reporting_refresh(struct tracker *tracker);
void reporting_count_own_figures(struct tracker *tracker);

void reporting_make(struct tracker *tracker, struct output *output, bool is_last);

/* Says on standard error what the probes cost, and whatever makes figures less than exact. */
void reporting_sum_up(struct tracker *tracker);
