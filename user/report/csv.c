#include "base/text.h"
#include "report/formats.h"

#include <inttypes.h>

/* A spreadsheet would run text that starts like a formula; an apostrophe keeps it text. */
static void write_quoted(FILE *out, const char *raw)
{
    char *text = text_quotable(raw);
    char first = text[strspn(text, " \n")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            putc_unlocked('"', out);
        putc_unlocked(*at, out);
    }
    putc('"', out);
    free(text);
}

static void write_row(void *out, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        const struct cell *cell = &row->cells[i];
        if (cell->type == CELL_NUMBER)
            fprintf(out, "%" PRId64, cell->number);
        else if (cell->type == CELL_TEXT)
            write_quoted(out, cell->text);
        else if (cell->type != CELL_UNKNOWN)
            fputs(cell->text, out);
        putc(i + 1 < row->count ? ',' : '\n', out);
    }
}

static void write_names(void *out, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++)
        fprintf(out, "%s%c", row->cells[i].name, i + 1 < row->count ? ',' : '\n');
}

void csv_write_header(FILE *out, const struct report_settings *settings)
{
    rows_example(settings, write_names, out);
}

void csv_write(FILE *out, const struct report_settings *settings, const struct report *report)
{
    rows_of_report(settings, report, write_row, out);
}
