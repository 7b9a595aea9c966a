#include "tracker/viewing.h"

#include "report/compose.h"
#include "tracker/annotating.h"
#include "tracker/coverage.h"
#include "tracker/recording.h"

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
        .has_pools = space->tracker->options->pools.count,
        .name_module = program_name_module,
        .program = space->program,
    };
    facts.coverage = coverage_of(space, lost, &facts.heap_note);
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
        .blocks_tracked = coverage != COVERAGE_OFF && !space->heap.is_sampled,
        .blocks_complete = coverage == COVERAGE_EXACT,
        .settings = settings,
        .now = drain_time(space->tracker->drain),
    };
    return survey_take(survey, &request) && space->slot->state == SLOT_LIVE &&
           !space->slot->usage.final;
}

struct process_facts space_observe(struct space *space, enum survey_depth depth,
                                   struct survey *survey)
{
    bool is_surveyed = space_survey(space, depth, (struct heap_state_settings){0}, survey);
    struct process_facts facts = space_facts(space);
    facts.survey = is_surveyed ? survey : NULL;
    return facts;
}

void space_sample_timeline(struct space *space, bool is_forced)
{
    ticks now = drain_time(space->tracker->drain);
    collector_promote(&space->collector);
    if (timeline_sample(&space->timeline, &space->collector.snapshot, now, is_forced))
        recording_timeline_point(space, now);
}

void space_view_facts(struct space *space, struct process_facts facts,
                      const struct report_settings *settings, ticks now, struct process_view *view)
{
    if (report_depth(settings) >= VIEW_SITES)
        program_name_frames(space->program);
    if (settings->format == FORMAT_HTML && space->slot)
        space_sample_timeline(space, true);
    compose_view(view, facts, settings, now);
}

void space_view(struct space *space, const struct report_settings *settings,
                struct process_view *view)
{
    struct survey survey;
    struct process_facts facts = space_observe(space, report_survey_depth(settings), &survey);
    space_view_facts(space, facts, settings, drain_time(space->tracker->drain), view);
    survey_free(&survey);
}
