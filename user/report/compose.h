/* Puts a report together, for the tracker and from a recording alike. */
#pragma once

#include "report/report.h"

/* As deep as the settings need, and no deeper though the survey is; not yet compared or sorted. */
void compose_view(struct process_view *view, struct process_facts facts,
                  const struct report_settings *settings, ticks now);

/* Takes the view over. With --diff, a process that has no baseline gets one: this view, or nothing
 * at all if it is a newcomer. */
void compose_add(struct report *report, const struct report_settings *settings,
                 struct process_view *view, struct process_view **baseline, bool is_newcomer);

void compose_sort(struct report *report);
void compose_free(struct report *report);
