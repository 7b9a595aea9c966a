/* The rows of the table formats. Their columns are a promise: add only at the end. */
#pragma once

#include "report/report.h"

#define MOST_COLUMNS 32

enum cell_type {
    CELL_UNKNOWN,
    CELL_NUMBER,
    CELL_WORD,    /* ours, and needs no quoting: a time or an address */
    CELL_DECIMAL, /* in `text` */
    CELL_TEXT,    /* may come from a target, as raw bytes */
};

struct cell {
    const char *name;
    enum cell_type type;
    int64_t number;
    const char *text;
};

struct row {
    struct cell cells[MOST_COLUMNS];
    size_t count;
    string_vec owned;
};

typedef void (*row_handler)(void *context, const struct row *row);

void rows_of_report(const struct report_settings *settings, const struct report *report,
                    row_handler handle, void *context);
void rows_of_process(const struct report_settings *settings, nanoseconds time,
                     const struct process_view *view, row_handler handle, void *context);

/* One row that has every column, to take the names from. */
void rows_example(const struct report_settings *settings, row_handler handle, void *context);

/* Whether a row of a view's tables has anything to show under these settings. */
bool tally_is_shown(const struct report_settings *settings, const struct tally *tally);

/* RFC 3339, for the caller to free. */
char *format_time(nanoseconds time);
