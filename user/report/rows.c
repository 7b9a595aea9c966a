#include "report/rows.h"

#include "analyze/categories.h"
#include "analyze/causes.h"
#include "analyze/leaks.h"
#include "report/stack_text.h"

#include <inttypes.h>

struct row_source {
    const struct report_settings *settings;
    const struct process_view *view;
    char *time;
    row_handler handle;
    void *context;
    size_t sent;
};

char *format_time(nanoseconds time)
{
    char text[32];
    struct tm parts;
    time_t seconds = time / SECOND;
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return must_format("%s.%03dZ", text, (int)(time % SECOND / MILLISECOND));
}

static void add_number(struct row *row, const char *name, int64_t number)
{
    row->cells[row->count++] =
        (struct cell){name, number == UNKNOWN ? CELL_UNKNOWN : CELL_NUMBER, number, NULL};
}

static void add_string(struct row *row, const char *name, enum cell_type type, const char *text)
{
    row->cells[row->count++] = (struct cell){name, text ? type : CELL_UNKNOWN, 0, text};
}

static void add_text(struct row *row, const char *name, const char *text)
{
    add_string(row, name, CELL_TEXT, text);
}

static void add_owned(struct row *row, const char *name, enum cell_type type, char *text)
{
    VEC_PUSH(&row->owned, text);
    add_string(row, name, type, text);
}

static void begin_row(const struct row_source *source, struct row *row)
{
    *row = (struct row){0};
    add_string(row, "time", CELL_WORD, source->time);
    add_number(row, "pid", source->view->facts.pid);
    add_text(row, "comm", source->view->facts.comm);
}

static void send_row(struct row_source *source, struct row *row)
{
    source->handle(source->context, row);
    source->sent++;
    string_vec_free(&row->owned);
}

static void add_mapping_figures(struct row *row, const struct tally *tally)
{
    add_number(row, "reserved_bytes", tally->now[RESERVED]);
    add_number(row, "committed_bytes", tally->now[COMMITTED]);
    add_number(row, "resident_bytes", tally->now[RESIDENT]);
}

static void add_changes(const struct row_source *source, struct row *row, const struct tally *tally)
{
    if (!source->settings->analysis.diff)
        return;
    add_number(row, "reserved_bytes_change", tally->change[RESERVED]);
    add_number(row, "committed_bytes_change", tally->change[COMMITTED]);
    add_number(row, "resident_bytes_change", tally->change[RESIDENT]);
    add_number(row, "malloc_bytes_change", tally->change[MALLOC_BYTES]);
    add_number(row, "malloc_blocks_change", tally->change[MALLOC_BLOCKS]);
}

static void fill_process(const struct row_source *source, struct row *row,
                         const struct tally *total)
{
    const struct process_facts *facts = &source->view->facts;
    const struct heap_totals *heap = &facts->snapshot->heap.totals;
    bool off = facts->coverage == COVERAGE_OFF;
    add_mapping_figures(row, total);
    add_number(row, "swap_bytes", total->now[SWAP]);
    add_number(row, "malloc_bytes", total->now[MALLOC_BYTES]);
    add_number(row, "malloc_blocks", total->now[MALLOC_BLOCKS]);
    add_number(row, "malloc_peak_bytes", off ? UNKNOWN : (int64_t)heap->peak_bytes);
    add_number(row, "allocs_total", off ? UNKNOWN : (int64_t)heap->allocations);
    add_number(row, "frees_total", off ? UNKNOWN : (int64_t)heap->frees);
    add_number(row, "untracked_frees_total",
               off || facts_are_estimates(facts) ? UNKNOWN : (int64_t)heap->untracked_frees);
    add_number(row, "arena_bytes", total->now[ARENA_BYTES]);
    add_number(row, "threads", total->now[THREADS]);
    add_text(row, "heap_coverage", coverage_name(facts->coverage));
    add_number(row, "lost_records_total", (int64_t)facts->lost_records);
    add_text(row, "cgroup", facts->cgroup);
    add_changes(source, row, total);
    if (source->settings->analysis.diff) {
        add_number(row, "swap_bytes_change", total->change[SWAP]);
        add_number(row, "threads_change", total->change[THREADS]);
        add_number(row, "arena_bytes_change", total->change[ARENA_BYTES]);
    }
}

static void fill_category(const struct row_source *source, struct row *row,
                          const struct tally *tally)
{
    add_text(row, "category", tally->name);
    add_mapping_figures(row, tally);
    add_number(row, "malloc_bytes", tally->now[MALLOC_BYTES]);
    add_number(row, "arena_bytes", tally->now[ARENA_BYTES]);
    add_changes(source, row, tally);
    if (source->settings->analysis.diff)
        add_number(row, "arena_bytes_change", tally->change[ARENA_BYTES]);
    add_number(row, "kept_bytes", tally->now[KEPT_BYTES]);
    if (source->settings->analysis.diff)
        add_number(row, "kept_bytes_change", tally->change[KEPT_BYTES]);
}

static void fill_module(const struct row_source *source, struct row *row, const struct tally *tally)
{
    add_text(row, "module", tally->name);
    add_mapping_figures(row, tally);
    add_number(row, "malloc_bytes", tally->now[MALLOC_BYTES]);
    add_number(row, "malloc_blocks", tally->now[MALLOC_BLOCKS]);
    add_text(row, "accuracy", view_accuracy(source->view, KIND_MALLOC));
    add_changes(source, row, tally);
}

static void add_verdict(struct row *row, const struct leak_verdict *verdict)
{
    char reason[128];
    leak_explain(verdict, reason, sizeof(reason));
    add_owned(row, "leak_score", CELL_DECIMAL, must_format("%.2f", verdict->score));
    add_owned(row, "growth_bytes_per_second", CELL_DECIMAL,
              must_format("%.1f", verdict->bytes_a_second));
    add_owned(row, "age_seconds", CELL_DECIMAL, must_format("%.2f", verdict->oldest_seconds));
    add_owned(row, "verdict", CELL_TEXT, must_strdup(reason));
}

static void fill_site(const struct row_source *source, struct row *row, const struct tally *tally)
{
    const struct site_table *sites = tally->table ?: source->view->facts.sites;
    const struct symbol *blamed = tally->blame.symbol;
    add_text(row, "kind", site_kind_name(tally->kind));
    add_text(row, "module", tally->blame.module ?: "");
    add_text(row, "function", blamed ? blamed->function : "");
    add_number(row, "bytes", tally->now[SITE_BYTES]);
    add_number(row, "count", tally->now[SITE_COUNT]);
    add_number(row, "resident_bytes", tally->now[RESIDENT]);
    add_owned(row, "stack", CELL_TEXT, site_stack_text(sites, tally->site));
    add_text(row, "stack_end", site_end_name(sites, tally->site));
    add_owned(row, "source", CELL_TEXT,
              blamed && blamed->file ? must_format("%s:%u", blamed->file, blamed->line) : NULL);
    add_text(row, "accuracy", view_accuracy(source->view, tally->kind));
    if (source->settings->analysis.diff) {
        add_number(row, "bytes_change", tally->change[SITE_BYTES]);
        add_number(row, "count_change", tally->change[SITE_COUNT]);
        add_number(row, "resident_bytes_change", tally->change[RESIDENT]);
    }
    if (source->settings->analysis.leaks)
        add_verdict(row, &tally->leak);
}

/* What stands beside the causes is in one row only, so that a column can be summed. */
static void fill_cause(const struct row_source *source, struct row *row, const struct tally *tally)
{
    const struct other_memory none = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    const struct other_memory *other = cause_is_last(tally) ? &source->view->other : &none;
    add_text(row, "cause", tally->name);
    add_number(row, "resident_bytes", tally->now[RESIDENT]);
    add_number(row, "swap_bytes", other->swap);
    add_number(row, "huge_page_bytes", other->huge);
    add_number(row, "lazy_free_bytes", other->lazily_freed);
    add_number(row, "page_table_bytes", other->page_tables);
    add_text(row, "diagnosis", cause_is_last(tally) ? source->view->diagnosis : NULL);
    if (source->settings->analysis.diff)
        add_number(row, "resident_bytes_change", tally->change[RESIDENT]);
}

static void fill_counter(const struct row_source *source, struct row *row,
                         const struct tally *tally)
{
    add_text(row, "counter", tally->name);
    add_number(row, "value", tally->now[SITE_COUNT]);
    if (source->settings->analysis.diff)
        add_number(row, "value_change", tally->change[SITE_COUNT]);
}

static void send_tally(struct row_source *source, const struct tally *tally)
{
    static void (*const fillers[])(const struct row_source *, struct row *,
                                   const struct tally *) = {
        fill_process, fill_category, fill_module, fill_site, [BY_CAUSE] = fill_cause, fill_counter};
    struct row row;
    begin_row(source, &row);
    fillers[source->settings->by](source, &row, tally);
    send_row(source, &row);
}

static void send_stretch(struct row_source *source, const struct reservation *reservation,
                         const struct stretch *stretch)
{
    struct row row;
    begin_row(source, &row);
    add_owned(&row, "start", CELL_WORD, must_format("0x%" PRIx64, stretch->range.start));
    add_owned(&row, "end", CELL_WORD, must_format("0x%" PRIx64, stretch->range.end));
    add_text(&row, "state", stretch->committed ? "committed" : "reserved");
    add_text(&row, "category", view_category_of(source->view, reservation));
    add_text(&row, "name", reservation_name(reservation));
    add_number(&row, "resident_bytes", view_resident_at(source->view, stretch->range.start));
    send_row(source, &row);
}

static bool wants_more(const struct row_source *source)
{
    return !source->settings->top || source->sent < source->settings->top;
}

static void send_regions(struct row_source *source)
{
    const struct region_map *map = &source->view->facts.snapshot->regions;
    for (struct reservation each = {0}; reservation_next(map, &each);)
        for (struct stretch part = {0}; wants_more(source) && stretch_next(&each, &part);)
            send_stretch(source, &each, &part);
}

bool tally_is_shown(const struct report_settings *settings, const struct tally *tally)
{
    bool is_site = !tally->name;
    if (is_site && tally->kind != KIND_MALLOC &&
        (settings->analysis.leaks || settings->analysis.at_peak))
        return false;
    for (int figure = 0; figure <= SITE_COUNT; figure++)
        if (known_or_zero(tally->now[figure]) || known_or_zero(tally->change[figure]))
            return true;
    return false;
}

static void send_table(struct row_source *source, const struct tally_table *table)
{
    VEC_EACH (tally, &table->rows)
        if (wants_more(source) &&
            (tally_is_shown(source->settings, tally) || source->settings->by == BY_COUNTER ||
             (source->settings->by == BY_CAUSE && cause_is_last(tally))))
            send_tally(source, tally);
}

void rows_of_process(const struct report_settings *settings, nanoseconds time,
                     const struct process_view *view, row_handler handle, void *context)
{
    struct row_source source = {settings, view, format_time(time), handle, context, 0};
    const struct tally_table *tables[] = {[BY_CATEGORY] = &view->categories,
                                          [BY_MODULE] = &view->modules,
                                          [BY_SITE] = &view->sites,
                                          [BY_CAUSE] = &view->causes,
                                          [BY_COUNTER] = &view->counters};
    if (settings->by == BY_PROCESS)
        send_tally(&source, &view->total);
    else if (settings->by != BY_REGION)
        send_table(&source, tables[settings->by]);
    else if (view->facts.regions_known)
        send_regions(&source);
    free(source.time);
}

void rows_of_report(const struct report_settings *settings, const struct report *report,
                    row_handler handle, void *context)
{
    size_t count = report->views.count;
    if (settings->by == BY_PROCESS && settings->top)
        count = MIN(count, settings->top);
    for (size_t i = 0; i < count; i++)
        rows_of_process(settings, report->time, &report->views.at[i], handle, context);
}

void rows_example(const struct report_settings *settings, row_handler handle, void *context)
{
    struct site site = {0};
    struct snapshot snapshot = {0};
    struct region region = {0};
    struct site_table sites = {.sites.at = &site};
    struct process_view view = {.facts = {.snapshot = &snapshot, .sites = &sites}};
    struct row_source source = {settings, &view, NULL, handle, context, 0};
    if (settings->by == BY_REGION)
        send_stretch(&source, &(struct reservation){.first = &region}, &(struct stretch){0});
    else
        send_tally(&source, &view.total);
}
