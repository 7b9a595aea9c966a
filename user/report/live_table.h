/* With --all on a terminal: a table that is redrawn in place, the fastest growing process first.
 * It changes no mode of the terminal, so there is nothing to restore, and the last frame stays. */
#pragma once

#include "report/report.h"

struct window_size {
    unsigned rows, columns;
};

/* All zeroes is one that has not been drawn. */
struct live_table {
    VEC(struct growth_history) histories; /* of the processes in the last frame */
    VEC(nanoseconds) times;               /* of the latest frames, the oldest first */
};

bool live_table_suits(const struct report_settings *settings);
void live_table_draw(struct live_table *table, FILE *out, const struct report_settings *settings,
                     const struct report *report, struct window_size window);
void live_table_free(struct live_table *table);
