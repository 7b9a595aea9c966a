/* Shared by the files that write the text report. */
#pragma once

#include "report/formats.h"

struct page {
    FILE *out;
    const struct report_settings *settings;
};

/* A short string that is passed by value. */
struct words {
    char text[64];
};

/* "?" if unknown. */
struct words size_words(const struct page *page, int64_t bytes);

/* With --diff, the change follows: "1.5 MB (+12.0 KB)". */
struct words figure_words(const struct page *page, const struct tally *tally, enum figure figure);

/* Writes a target's text so that it cannot act on the terminal, padded to `width`. */
void write_name(const struct page *page, const char *name, int width);

/* How many rows a list shows: --top, or else `usual`. */
size_t rows_to_show(const struct page *page, size_t usual);

void write_sites(const struct page *page, const struct process_view *view, bool only_blocks);
void write_leak_suspects(const struct page *page, const struct process_view *view);
void write_map(const struct page *page, const struct process_view *view);
