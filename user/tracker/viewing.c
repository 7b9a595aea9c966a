#include "tracker/viewing.h"

#include "tracker/annotating.h"
#include "tracker/heap_watch.h"

/* A skipped run cannot be traced to a process, so it counts against all. */
struct process_facts space_facts(const struct space *space)
{
    uint64_t skipped = space->tracker->statistics.skipped_runs - space->skipped_before;
    uint64_t lost = space->lost + (space->slot ? space->slot->lost : 0);
    struct process_facts facts = {
        .pid = space->pid,
        .comm = space->comm,
        .cgroup = space->cgroup,
        .is_named_target = space->is_named_target,
        .exited = !space->slot,
        .regions_known = space->regions_known && (space->slot || !space->is_32_bit),
        .arenas_unknown = annotating_is_deaf(space),
        .lost_records = lost + space->collector.snapshot.dropped_touches + skipped,
        .usage = space->usage,
        .snapshot = &space->collector.snapshot,
        .sites = &space->program->sites,
        .timeline = &space->timeline,
    };
    facts.coverage = heap_watch_coverage(space, lost, &facts.heap_note);
    return facts;
}

bool space_survey(struct space *space, enum survey_depth depth, struct heap_state_settings settings,
                  struct survey *survey)
{
    enum coverage coverage = space_facts(space).coverage;
    struct survey_request request = {
        .pid = space->thread,
        .snapshot = &space->collector.snapshot,
        .depth = space->slot ? depth : SURVEY_NOTHING,
        .blocks_tracked = coverage != COVERAGE_OFF,
        .blocks_complete = coverage == COVERAGE_EXACT,
        .settings = settings,
        .now = drain_time(space->tracker->drain),
    };
    return survey_take(survey, &request) && space->slot->state == SLOT_LIVE &&
           !space->slot->usage.final;
}

void space_view(struct space *space, const struct report_settings *settings,
                struct process_view *view)
{
    ticks now = drain_time(space->tracker->drain);
    struct process_facts facts = space_facts(space);
    struct survey survey;
    if (space_survey(space, report_survey_depth(settings), (struct heap_state_settings){0},
                     &survey))
        facts.survey = &survey;
    if (report_depth(settings) >= VIEW_SITES)
        program_name_frames(space->program);
    if (settings->format == FORMAT_HTML && space->slot)
        timeline_sample(&space->timeline, facts.snapshot, now, true);
    view_build(view, &facts, &settings->analysis, report_depth(settings), now);
    survey_free(&survey);
}
