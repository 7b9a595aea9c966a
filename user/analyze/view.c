#include "analyze/view.h"

#include "analyze/blame.h"
#include "analyze/causes.h"
#include "analyze/leaks.h"
#include "analyze/reservations.h"
#include "analyze/touches.h"
#include "record.h"

#include <math.h>

struct builder {
    struct process_view *view;
    const struct analysis_settings *settings;
    bool with_sites, with_verdicts;
    struct blamer blamer;
    struct id_map lines_of_rows;
};

const char *coverage_name(enum coverage coverage)
{
    static const char *const names[] = {"off", "exact", "since-attach", "lossy", "sampled"};
    return names[coverage];
}

bool view_is_sampled(const struct process_view *view)
{
    const struct heap_settings *settings = &view->facts.snapshot->heap.settings;
    return settings->sample_bytes || settings->library_interval;
}

/* A tag that is spelled like a category of ours joins it. */
static struct tally *category_row(struct process_view *view, const char *name)
{
    uint64_t key = 0;
    while (key < CATEGORIES && strcmp(name, category_name(key)) != 0)
        key++;
    return tally_row(
        &view->categories,
        &(struct tally){.key = key < CATEGORIES ? key : hash_text(0, name), .name = name});
}

static const char *label_text(const struct process_view *view, label_id label)
{
    return view->facts.sites->labels.at[label];
}

const char *view_category_of(const struct process_view *view, const struct reservation *reservation)
{
    label_id tag = reservation->first->tag;
    return tag ? label_text(view, tag) : category_name(reservation->category);
}

/* The two rows that a call site's memory counts in. They are valid until the next call. */
struct site_rows {
    struct tally *module, *site;
};

static struct site_rows rows_of(struct builder *builder, enum site_kind kind, site_id site)
{
    struct site_summary summary = blamer_summarize(&builder->blamer, site);
    const char *module = summary.blame.module ?: "";
    struct tally pattern = {
        .key = hash_mix(summary.names, kind), .site = site, .kind = kind, .blame = summary.blame};
    struct site_rows rows = {
        tally_row(&builder->view->modules,
                  &(struct tally){.key = hash_text(0, module), .name = module}),
        tally_row(&builder->view->sites, &pattern),
    };
    uint64_t lines = id_map_get(&builder->lines_of_rows, pattern.key);
    rows.site->lines_differ |= lines && lines != (summary.lines | 1);
    id_map_put(&builder->lines_of_rows, pattern.key, summary.lines | 1);
    return rows;
}

static void count_for_site(struct builder *builder, enum site_kind kind, site_id site,
                           struct range range, int64_t resident)
{
    if (!builder->with_sites)
        return;
    struct site_rows rows = rows_of(builder, kind, site);
    tally_add(rows.module, kind == KIND_RESERVE ? RESERVED : COMMITTED, (int64_t)range_size(range));
    tally_add(rows.module, RESIDENT, kind == KIND_COMMIT ? resident : 0);
    tally_add(rows.site, SITE_BYTES, (int64_t)range_size(range));
    tally_add(rows.site, SITE_COUNT, 1);
    tally_add(rows.site, RESIDENT, resident);
}

/* `place` is that of the reservation's first region, and moves on. */
static void count_reservation(struct builder *builder, const struct reservation *reservation,
                              size_t *place)
{
    const struct process_facts *facts = &builder->view->facts;
    struct tally *category =
        category_row(builder->view, view_category_of(builder->view, reservation));
    int64_t resident = 0;
    for (struct stretch part = {0}; stretch_next(&facts->snapshot->regions, reservation, &part);) {
        int64_t part_resident = 0;
        for (size_t i = 0; facts->survey && i < part.regions; i++)
            part_resident += (int64_t)facts->survey->resident[(*place)++];
        resident += part_resident;
        if (facts->survey)
            id_map_put(&builder->view->stretches, part.range.start, part_resident + 1);
        if (part.committed) {
            tally_add(category, COMMITTED, (int64_t)range_size(part.range));
            count_for_site(builder, KIND_COMMIT, part.site, part.range, part_resident);
        }
    }
    tally_add(category, RESERVED, (int64_t)range_size(reservation->range));
    tally_add(category, RESIDENT, resident);
    count_for_site(builder, KIND_RESERVE, reservation->first->owner.site, reservation->range,
                   resident);
}

/* Parts of blocks are summed first and rounded once. */
static void round_parts(struct tally *tally, enum figure figure)
{
    if (tally->now[figure] != UNKNOWN)
        tally->now[figure] = (tally->now[figure] + BLOCK_PARTS / 2) / BLOCK_PARTS;
}

static bool has_pages(const struct process_view *view)
{
    return view->facts.survey && view->facts.survey->has_pages;
}

static void count_resident_blocks(struct process_view *view, const uint32_t *row_of_site)
{
    const struct heap *heap = &view->facts.snapshot->heap;
    struct block_cursor cursor = {0};
    for (const struct block *block; (block = block_table_next(&heap->blocks, &cursor));) {
        if (!row_of_site[block->site] || !block->size)
            continue;
        struct tally *row = &view->sites.rows.at[row_of_site[block->site] - 1];
        struct range range = {block->address, block->address + block->size};
        uint64_t resident = page_set_resident(&view->facts.survey->heaps.pages, range);
        uint64_t weight = heap_weigh(heap, block).bytes;
        if (block->address &
            POOL_BIT) /* a pool need not lie in a heap, where pages were looked at */
            row->now[RESIDENT] = UNKNOWN;
        tally_add(row, RESIDENT,
                  (int64_t)(weight == block->size ? resident : resident * weight / block->size));
    }
}

static void count_touches(struct builder *builder)
{
    const struct process_facts *facts = &builder->view->facts;
    struct amount *amounts =
        touches_by_site(&facts->snapshot->touches, facts->sites->sites.count,
                        has_pages(builder->view) ? &facts->survey->touched_pages : NULL);
    for (site_id site = 0; site < facts->sites->sites.count; site++) {
        if (!amounts[site].bytes)
            continue;
        struct tally *row = rows_of(builder, KIND_FAULT, site).site;
        tally_add(row, SITE_BYTES, amounts[site].bytes);
        tally_add(row, SITE_COUNT, amounts[site].parts);
        tally_add(row, RESIDENT, amounts[site].bytes);
    }
    free(amounts);
}

static uint32_t count_heap_site(struct builder *builder, const struct heap *heap, site_id site)
{
    const struct site_usage *usage = &heap->sites.at[site];
    struct amount live = builder->settings->at_peak ? heap_site_at_peak(heap, site) : usage->live;
    if (site == SITE_UNSAMPLED || !usage->allocated.parts)
        return 0;
    struct site_rows rows = rows_of(builder, KIND_MALLOC, site);
    tally_add(rows.module, MALLOC_BYTES, usage->live.bytes);
    tally_add(rows.module, MALLOC_BLOCKS, usage->live.parts);
    tally_add(rows.site, SITE_BYTES, live.bytes);
    tally_add(rows.site, SITE_COUNT, live.parts);
    tally_add(rows.site, ALLOCATED_BYTES, usage->allocated.bytes);
    tally_add(rows.site, ALLOCATED_BLOCKS, usage->allocated.parts);
    if (!has_pages(builder->view) || builder->settings->at_peak)
        rows.site->now[RESIDENT] = UNKNOWN;
    return rows.site - builder->view->sites.rows.at + 1;
}

static void count_heap_sites(struct builder *builder, ticks now)
{
    struct process_view *view = builder->view;
    const struct heap *heap = &view->facts.snapshot->heap;
    uint32_t *row_of_site = must_calloc(heap->sites.count, sizeof(*row_of_site));
    for (site_id site = 0; site < heap->sites.count; site++)
        row_of_site[site] = count_heap_site(builder, heap, site);
    VEC_EACH (row, &view->modules.rows)
        round_parts(row, MALLOC_BLOCKS);
    VEC_EACH (row, &view->sites.rows) {
        if (row->kind == KIND_MALLOC) {
            round_parts(row, SITE_COUNT);
            round_parts(row, ALLOCATED_BLOCKS);
        }
    }
    if (has_pages(view))
        count_resident_blocks(view, row_of_site);
    if (builder->with_verdicts)
        leaks_judge(&view->sites, row_of_site, heap, now);
    free(row_of_site);
}

static void count_arenas(struct builder *builder)
{
    struct process_view *view = builder->view;
    const struct annotations *annotations = &view->facts.snapshot->heap.annotations;
    for (const struct arena *arena = NULL; (arena = annotations_next_arena(annotations, arena));) {
        tally_add(category_row(view, label_text(view, arena->tag)), ARENA_BYTES,
                  (int64_t)arena->size);
        if (!builder->with_sites)
            continue;
        struct tally *row = rows_of(builder, KIND_ARENA, arena->site).site;
        tally_add(row, SITE_BYTES, (int64_t)arena->size);
        tally_add(row, SITE_COUNT, 1);
        row->now[RESIDENT] = UNKNOWN;
    }
}

static void move_from_heap(struct process_view *view, const char *category, int64_t bytes,
                           int64_t blocks)
{
    const char *names[] = {category, category_name(CATEGORY_HEAP)};
    for (int64_t i = 0, sign = 1; i < 2; i++, sign = -1) {
        struct tally *row = category_row(view, names[i]);
        tally_add(row, MALLOC_BYTES, sign * bytes);
        tally_add(row, MALLOC_BLOCKS, sign * blocks);
    }
}

static void count_tagged_blocks(struct process_view *view)
{
    const struct annotations *annotations = &view->facts.snapshot->heap.annotations;
    for (size_t tag = 0; tag < annotations->tags.count; tag++)
        if (annotations->tags.at[tag].blocks)
            move_from_heap(view, label_text(view, tag), (int64_t)annotations->tags.at[tag].bytes,
                           (int64_t)annotations->tags.at[tag].blocks);
}

static void count_counter(struct process_view *view, const char *name, int64_t value)
{
    tally_row(&view->counters, &(struct tally){.key = hash_text(0, name), .name = name})
        ->now[SITE_COUNT] = value;
}

static void count_counters(struct process_view *view)
{
    const struct snapshot *snapshot = view->facts.snapshot;
    view->counters.blank[SITE_COUNT] = view->facts.arenas_unknown ? UNKNOWN : 0;
    VEC_EACH (counter, &snapshot->heap.annotations.counters)
        count_counter(view, label_text(view, counter->name),
                      counter->name == LABEL_TOO_MANY ? UNKNOWN : counter->value);
    if (snapshot->ignored_tags)
        count_counter(view, "nmt-bpf: second tags ignored", (int64_t)snapshot->ignored_tags);
}

static void count_totals(struct process_view *view)
{
    const struct process_facts *facts = &view->facts;
    const struct snapshot *snapshot = facts->snapshot;
    const struct kernel_usage *usage = &facts->usage;
    int64_t *blank = view->categories.blank;
    blank[RESERVED] = blank[COMMITTED] = facts->regions_known ? 0 : UNKNOWN;
    blank[RESIDENT] = facts->survey ? 0 : UNKNOWN;
    blank[MALLOC_BYTES] = blank[MALLOC_BLOCKS] = facts->coverage == COVERAGE_OFF ? UNKNOWN : 0;
    blank[ARENA_BYTES] = facts->arenas_unknown ? UNKNOWN : 0;
    memcpy(view->modules.blank, blank, sizeof(view->modules.blank));
    memcpy(view->sites.blank, blank, sizeof(view->sites.blank));
    memcpy(view->total.now, blank, sizeof(view->total.now));

    tally_add(&view->total, RESERVED, (int64_t)snapshot->regions.reserved);
    tally_add(&view->total, COMMITTED, (int64_t)snapshot->regions.committed);
    view->total.now[RESIDENT] =
        usage->anon == UNKNOWN ? UNKNOWN : usage->anon + usage->file + usage->shared;
    tally_add(&view->total, ARENA_BYTES, (int64_t)snapshot->heap.annotations.arena_bytes);
    view->total.now[SWAP] = usage->swap;
    view->total.now[THREADS] = usage->threads;
    struct tally *holders[] = {&view->total, category_row(view, category_name(CATEGORY_HEAP))};
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        tally_add(holders[i], MALLOC_BYTES, (int64_t)snapshot->heap.totals.bytes);
        tally_add(holders[i], MALLOC_BLOCKS, (int64_t)snapshot->heap.totals.blocks);
    }
}

void view_build(struct process_view *view, const struct process_facts *facts,
                const struct analysis_settings *settings, enum view_depth depth, ticks now)
{
    bool with_sites = depth >= VIEW_SITES;
    *view = (struct process_view){.facts = *facts};
    struct builder builder = {.view = view,
                              .settings = settings,
                              .with_sites = with_sites,
                              .with_verdicts = settings->leaks || depth == VIEW_CAUSES};
    if (with_sites)
        blamer_init(&builder.blamer, facts->sites, &settings->wrappers);
    count_totals(view);
    count_counters(view);
    if (depth != VIEW_TOTALS) {
        count_tagged_blocks(view);
        count_arenas(&builder);
    }
    size_t place = 0;
    for (struct reservation each = {0}; depth != VIEW_TOTALS && facts->regions_known &&
                                        reservation_next(&facts->snapshot->regions, &each);)
        count_reservation(&builder, &each, &place);
    if (with_sites && facts->coverage != COVERAGE_OFF)
        count_heap_sites(&builder, now);
    if (with_sites && facts->snapshot->touches.shards)
        count_touches(&builder);
    if (depth == VIEW_CAUSES)
        causes_explain(view, &builder.blamer);
    view->facts.survey = NULL;
    blamer_free(&builder.blamer);
    id_map_clear(&builder.lines_of_rows);
}

void view_compare(struct process_view *view, const struct process_view *baseline)
{
    tally_compare(&view->total, &baseline->total);
    tally_table_compare(&view->categories, &baseline->categories);
    tally_table_compare(&view->modules, &baseline->modules);
    tally_table_compare(&view->sites, &baseline->sites);
    tally_table_compare(&view->causes, &baseline->causes);
    tally_table_compare(&view->counters, &baseline->counters);
}

/* Blocks lie inside committed memory, so the larger of the two says more than their sum. */
static int64_t size_of(const int64_t *figures)
{
    int64_t committed = known_or_zero(figures[COMMITTED]);
    int64_t blocks = known_or_zero(figures[MALLOC_BYTES]);
    int64_t size = committed && blocks ? MAX(committed, blocks) : committed + blocks;
    return size ?: known_or_zero(figures[ARENA_BYTES]);
}

/* Suspects that are about as steady are ranked by how fast they grow. */
static int64_t leak_rank(const struct leak_verdict *leak)
{
    const double fastest = 0x1p50;
    if (leak->reason != LEAK_SUSPECT)
        return llround(leak->score * 1000);
    return llround(leak->score * 4) * (int64_t)fastest +
           llround(fmin(leak->bytes_a_second, fastest - 1));
}

void view_sort(struct process_view *view, const struct analysis_settings *settings)
{
    bool diff = settings->diff;
    view->total.rank = known_or_zero((diff ? view->total.change : view->total.now)[RESIDENT]);
    VEC_EACH (row, &view->categories.rows)
        row->rank = diff ? size_of(row->change) : row->key < CATEGORIES ? 0 : size_of(row->now);
    VEC_EACH (row, &view->modules.rows)
        row->rank = size_of(diff ? row->change : row->now);
    VEC_EACH (row, &view->sites.rows)
        row->rank = settings->leaks ? leak_rank(&row->leak) : row->change[SITE_BYTES];
    VEC_EACH (row, &view->counters.rows)
        row->rank = known_or_zero((diff ? row->change : row->now)[SITE_COUNT]);
    tally_table_sort(&view->counters);
    tally_table_sort(&view->categories);
    tally_table_sort(&view->modules);
    tally_table_sort(&view->sites);
}

void view_free(struct process_view *view)
{
    tally_table_free(&view->categories);
    tally_table_free(&view->modules);
    tally_table_free(&view->sites);
    tally_table_free(&view->causes);
    tally_table_free(&view->counters);
    id_map_clear(&view->stretches);
    free(view->diagnosis);
}

int64_t view_resident_at(const struct process_view *view, uint64_t start)
{
    int64_t found = (int64_t)id_map_get(&view->stretches, start);
    return found ? found - 1 : UNKNOWN;
}

struct process_view *view_copy(const struct process_view *view)
{
    struct process_view *copy = must_copy(view, sizeof(*view));
    struct tally_table *tables[] = {&copy->categories, &copy->modules, &copy->sites, &copy->causes,
                                    &copy->counters};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct tally_table original = *tables[i];
        VEC_COPY(&tables[i]->rows, &original.rows);
        tables[i]->places = (struct id_map){0};
    }
    copy->stretches = (struct id_map){0};
    copy->diagnosis = NULL;
    return copy;
}

void view_free_copy(struct process_view *copy)
{
    if (copy)
        view_free(copy);
    free(copy);
}
