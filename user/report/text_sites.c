/* The parts of the text report that name code: call sites, leak suspects and the map. */
#include "analyze/blame.h"
#include "analyze/categories.h"
#include "analyze/leaks.h"
#include "report/stack_text.h"
#include "report/text.h"

#include <inttypes.h>

#define SITES_IN_SUMMARY 5
#define USUAL_SITES 20
#define FRAMES_IN_SUMMARY 8

static void write_symbol(const struct page *page, const struct symbol *symbol, const char *module,
                         bool with_line)
{
    write_name(page, symbol->function, 0);
    if (symbol->file && with_line) {
        fputs(" at ", page->out);
        write_name(page, basename(symbol->file), 0);
        fprintf(page->out, ":%u", symbol->line);
    } else if (strncmp(symbol->function, module, strlen(module)) != 0 ||
               symbol->function[strlen(module)] != '+') {
        fputs(" in ", page->out);
        write_name(page, module, 0);
    }
}

static void write_frame(const struct page *page, const struct site_table *table,
                        const struct tally *row, const struct frame *frame)
{
    VEC_EACH (symbol, &frame->symbols) {
        bool blamed = symbol == row->blame.symbol;
        fputs(blamed ? "    > " : "      ", page->out);
        write_symbol(page, symbol, site_table_module_name(table, frame->module),
                     blamed || !row->lines_differ);
        fputs(symbol + 1 < frame->symbols.at + frame->symbols.count ? " (inlined)\n" : "\n",
              page->out);
    }
}

static void write_stack(const struct page *page, const struct site_table *table,
                        const struct tally *row)
{
    const struct site *site = &table->sites.at[row->site];
    size_t shown =
        page->settings->by == BY_SITE ? site->depth : MIN(site->depth, FRAMES_IN_SUMMARY);
    for (size_t level = 0; level < shown; level++)
        write_frame(page, table, row, site_frame(table, row->site, level));
    if (shown < site->depth)
        fprintf(page->out, "      [%zu more frames; --by site shows them]\n", site->depth - shown);
    if (row->site == SITE_UNKNOWN)
        fputs("      [made by exec, or before the attach]\n", page->out);
    else if (site->end != STACK_WHOLE && site->end != STACK_CALLER_ONLY)
        fprintf(page->out, "      [stack not whole: %s]\n", site_end_name(table, row->site));
}

static void write_site(const struct page *page, const struct process_view *view,
                       const struct tally *row)
{
    static const char *const units[] = {"blocks", "committed ranges", "reservations", "page faults",
                                        "arenas"};
    fprintf(page->out, "\n  %s%s in %s %s",
            row->kind == KIND_MALLOC && view_is_sampled(view) ? "about " : "",
            figure_words(page, row, SITE_BYTES).text, figure_words(page, row, SITE_COUNT).text,
            units[row->kind]);
    if (row->now[RESIDENT] != UNKNOWN)
        fprintf(page->out, ", resident %s", figure_words(page, row, RESIDENT).text);
    if (page->settings->analysis.leaks) {
        char reason[128];
        leak_explain(&row->leak, reason, sizeof(reason));
        fprintf(page->out, ", growing %s a second, oldest %.1f s\n    %s",
                size_words(page, (int64_t)row->leak.bytes_a_second).text, row->leak.oldest_seconds,
                reason);
    }
    putc('\n', page->out);
    write_stack(page, row->table ?: view->facts.sites, row);
}

void write_sites(const struct page *page, const struct process_view *view, bool only_blocks)
{
    const struct analysis_settings *analysis = &page->settings->analysis;
    size_t most = rows_to_show(page, only_blocks ? SITES_IN_SUMMARY : USUAL_SITES);
    size_t count = 0;
    VEC_EACH (row, &view->sites.rows) {
        if (!tally_is_shown(page->settings, row) ||
            (only_blocks && row->kind != profiled_kind(view)))
            continue;
        if (!count)
            fprintf(page->out, "\nCall sites%s, largest %sfirst:\n",
                    analysis->at_peak ? " at the heap's peak" : "",
                    analysis->diff ? "growth " : "");
        if (count++ < most)
            write_site(page, view, row);
    }
    if (count > most)
        fprintf(page->out, "\n  and %zu more; --top N shows them\n", count - most);
}

void write_leak_suspects(const struct page *page, const struct process_view *view)
{
    size_t count = 0;
    bool too_early = true;
    fputs("\nLeak suspects (steady growth is no proof: a cache that is still filling looks the "
          "same):\n",
          page->out);
    VEC_EACH (row, &view->sites.rows) {
        too_early &= row->leak.reason == LEAK_TOO_EARLY;
        if (row->leak.reason == LEAK_SUSPECT && count++ < rows_to_show(page, USUAL_SITES))
            write_site(page, view, row);
    }
    if (!count)
        fputs(too_early ? "  too little heap activity was seen to tell\n"
                        : "  none: no call site has kept memory steadily\n",
              page->out);
}

static void write_resident(const struct page *page, const struct process_view *view,
                           const struct stretch *stretch)
{
    int64_t resident = view_resident_at(view, stretch->range.start);
    if (resident != UNKNOWN)
        fprintf(page->out, ", resident %s", size_words(page, resident).text);
}

static void write_range(const struct page *page, const char *state, struct range range)
{
    fprintf(page->out, "[0x%012" PRIx64 " - 0x%012" PRIx64 "] %s %s", range.start, range.end, state,
            size_words(page, (int64_t)range_size(range)).text);
}

static void write_origin(const struct page *page, struct blamer *blamer, site_id site)
{
    struct blame blame = blamer_summarize(blamer, site).blame;
    if (blame.symbol) {
        fputs(", from ", page->out);
        write_symbol(page, blame.symbol, blame.module, true);
    }
    putc('\n', page->out);
}

void write_map(const struct page *page, const struct process_view *view)
{
    const struct region_map *map = &view->facts.snapshot->regions;
    struct blamer blamer;
    blamer_init(&blamer, view->facts.sites, &page->settings->analysis.wrappers);
    fputs("\nVirtual memory map:\n", page->out);
    for (struct reservation each = {0}; reservation_next(map, &each);) {
        struct stretch part = {0};
        stretch_next(&each, &part);
        bool whole = part.committed && part.range.end == each.range.end &&
                     part.site == each.first->owner.site;
        fputs("  ", page->out);
        write_range(page, whole ? "reserved and committed" : "reserved", each.range);
        fputs(" for ", page->out);
        write_name(page, view_category_of(view, &each), 0);
        fputs(*reservation_name(&each) ? " " : "", page->out);
        write_name(page, reservation_name(&each), 0);
        if (whole)
            write_resident(page, view, &part);
        write_origin(page, &blamer, each.first->owner.site);
        for (part = (struct stretch){0}; !whole && stretch_next(&each, &part);) {
            if (!part.committed)
                continue;
            fputs("      ", page->out);
            write_range(page, "committed", part.range);
            write_resident(page, view, &part);
            write_origin(page, &blamer, part.site);
        }
    }
    blamer_free(&blamer);
}
