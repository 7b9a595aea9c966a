#include "report/formats.h"

#include <inttypes.h>

bool report_is_document(const struct report_settings *settings)
{
    return settings->format >= FORMAT_FOLDED;
}

static bool is_text_summary(const struct report_settings *settings)
{
    return settings->format == FORMAT_TEXT && settings->by == BY_PROCESS &&
           !settings->all_processes;
}

enum view_depth report_depth(const struct report_settings *settings)
{
    if (settings->by == BY_CAUSE || settings->format == FORMAT_HTML || is_text_summary(settings))
        return VIEW_CAUSES;
    if (settings->by == BY_MODULE || settings->by == BY_SITE || report_is_document(settings) ||
        settings->analysis.leaks || settings->analysis.at_peak ||
        (settings->format == FORMAT_TEXT && settings->by == BY_REGION))
        return VIEW_SITES;
    return settings->by == BY_CATEGORY || settings->by == BY_REGION ? VIEW_CATEGORIES : VIEW_TOTALS;
}

enum survey_depth report_survey_depth(const struct report_settings *settings)
{
    if (report_depth(settings) == VIEW_CAUSES)
        return SURVEY_HEAPS;
    if (settings->by == BY_SITE || report_is_document(settings))
        return SURVEY_PAGES;
    return settings->by == BY_CATEGORY || settings->by == BY_MODULE || settings->by == BY_REGION
               ? SURVEY_REGIONS
               : SURVEY_NOTHING;
}

struct heap_state_settings heap_state_settings_of(const struct report_settings *settings)
{
    return (struct heap_state_settings){settings->heap_views & SHOW_MAPS ? settings->granule : 0,
                                        settings->top ?: USUAL_LISTED};
}

void report_write_header(FILE *out, const struct report_settings *settings)
{
    if (settings->format == FORMAT_CSV && !settings->no_header)
        csv_write_header(out, settings);
}

void report_write(FILE *out, const struct report_settings *settings, const struct report *report)
{
    static report_writer *const writers[] = {text_write,   csv_write,   json_write,
                                             folded_write, pprof_write, html_write};
    writers[settings->format](out, settings, report);
}

void statistics_write(FILE *out, const struct tracker_statistics *statistics)
{
#define FIGURE(name)                                                                               \
    {                                                                                              \
#name, statistics->name                                                                    \
    }
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        FIGURE(records),         FIGURE(generations),      FIGURE(lost_records),
        FIGURE(skipped_runs),    FIGURE(corrections),      FIGURE(stack_copies),
        FIGURE(skipped_reports), FIGURE(cpu_milliseconds), FIGURE(processes),
        FIGURE(blocks),          FIGURE(regions),          FIGURE(sites),
        FIGURE(table_bytes),     FIGURE(resident_bytes),   FIGURE(broken_invariants),
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        fprintf(out, "%s%s=%" PRIu64, i ? " " : "", figures[i].name, figures[i].value);
}
