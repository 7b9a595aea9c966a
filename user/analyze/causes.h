/* Divides a process's RSS among its causes, and says in a sentence what stands out. */
#pragma once

#include "analyze/blame.h"
#include "analyze/view.h"

/* The view's totals, and its sites with their leak verdicts, must be filled in. */
void causes_explain(struct process_view *view, struct blamer *blamer);

/* The row that holds what the others leave, and the figures that stand beside them. */
bool cause_is_last(const struct tally *row);
