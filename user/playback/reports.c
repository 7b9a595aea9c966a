#include "base/log.h"
#include "playback/pairing.h"
#include "playback/playback.h"
#include "playback/reel.h"
#include "report/compose.h"

/* A recording, and what is wanted of it. */
struct showing {
    struct reel reel;
    struct report_settings settings;
    struct reel_place baseline, end; /* the first only if it was chosen */
    bool shows_all;                  /* each report up to the end */
    bool lacked_pages;
    struct showing *earlier; /* the recording to compare with, or NULL */
    FILE *out;
};

static bool is_report(struct chunk_mark mark)
{
    return mark.moment == MOMENT_REPORT || mark.moment == MOMENT_LAST;
}

static int view_process(struct showing *showing, struct played_process *process,
                        struct process_view *view)
{
    const struct player *player = &showing->reel.player;
    struct process_facts facts;
    if (!player_facts(player, process, &facts))
        return reel_complain_of_entries(&showing->reel);
    if (player->session.all_processes && !facts.exited && !is_report(showing->reel.now.mark))
        facts.usage = USAGE_UNKNOWN; /* it is that of the last report */
    showing->lacked_pages |=
        !facts.survey && !facts.exited && report_survey_depth(&showing->settings);
    compose_view(view, facts, &showing->settings, player->moment.now);
    return 0;
}

static int take_baselines(struct showing *showing)
{
    VEC_EACH (each, &showing->reel.player.processes) {
        struct played_process *process = *each;
        struct process_view view;
        if (!process->is_selected || process->baseline)
            continue;
        if (view_process(showing, process, &view) < 0)
            return -1;
        process->baseline = view_copy(&view);
        view_free(&view);
    }
    return 0;
}

static int write_report(struct showing *showing)
{
    struct player *player = &showing->reel.player;
    struct report report = {showing->reel.now.mark.time, .statistics = player->moment.statistics};
    bool has_own_baseline = showing->baseline.chunks || showing->earlier;
    int result = 0;
    if (showing->earlier)
        pairing_lend_baselines(player, &showing->earlier->reel);
    VEC_EACH (each, &player->processes) {
        struct played_process *process = *each;
        struct process_view view;
        if (process->is_selected && !result &&
            (result = view_process(showing, process, &view)) == 0)
            compose_add(&report, &showing->settings, &view, &process->baseline,
                        has_own_baseline || process->is_newcomer);
    }
    compose_sort(&report);
    if (!result)
        report_write(showing->out, &showing->settings, &report);
    compose_free(&report);
    return result;
}

/* As the tracker does: at the first report, for each process that is no newcomer. */
static int take_first_baselines(struct showing *showing)
{
    VEC_EACH (process, &showing->reel.player.processes)
        if ((*process)->is_newcomer && !(*process)->baseline)
            (*process)->baseline = must_calloc(1, sizeof(struct process_view));
    return take_baselines(showing);
}

static int pass_moment(struct showing *showing)
{
    struct reel *reel = &showing->reel;
    bool is_reported = is_report(reel->now.mark);
    int result = 0;
    if (reel->now.chunks == showing->baseline.chunks)
        result = take_baselines(showing);
    else if (is_reported && showing->shows_all)
        result = write_report(showing);
    else if (is_reported && showing->settings.analysis.diff && !showing->baseline.chunks &&
             !showing->earlier && showing->out)
        result = take_first_baselines(showing);
    if (is_reported && (!report_is_document(&showing->settings) || showing->settings.all_processes))
        player_drop_exited(&reel->player);
    return result;
}

static int play_to_end(struct showing *showing)
{
    struct reel *reel = &showing->reel;
    reel->player.wants_timeline = showing->settings.format == FORMAT_HTML;
    while (reel_advance(reel) == 0) {
        showing->settings.all_processes = reel->player.session.all_processes;
        if (reel->now.chunks >= showing->end.chunks)
            return reel->now.chunks == showing->baseline.chunks ? take_baselines(showing) : 0;
        if (pass_moment(showing) < 0 || (showing->out && ferror(showing->out)))
            break;
    }
    return -1;
}

/* A file that another continues ends in no report, unless it would show nothing at all. */
static int show(struct showing *showing)
{
    bool is_continued = showing->end.mark.moment == MOMENT_CONTINUED && showing->reel.reports;
    report_write_header(showing->out, &showing->settings);
    if (play_to_end(showing) < 0 ||
        (!(showing->shows_all && is_continued) && write_report(showing) < 0))
        return -1;
    if (showing->lacked_pages)
        log_say("pages were not measured at some of the moments shown, so resident bytes by "
                "category, site and cause are unknown there; the time of a report has them");
    return reel_tell_ending(&showing->reel);
}

static int prepare(struct showing *showing, const struct options *options, const char *path,
                   const struct point_in_time *end)
{
    if (reel_open(&showing->reel, path, options->max_memory) < 0)
        return -1;
    showing->settings = options->report;
    showing->settings.analysis.ignores_lines = options->files.count == 2;
    showing->shows_all = !end && options->files.count == 1 && !report_is_document(&options->report);
    showing->end = showing->reel.last;
    return end ? reel_find(&showing->reel, end, &showing->end) : 0;
}

static int prepare_baseline(struct showing *showing, const struct options *options)
{
    if (reel_find(&showing->reel, options->times.at, &showing->baseline) < 0)
        return -1;
    if (showing->baseline.chunks <= showing->end.chunks)
        return 0;
    return log_failure("--at %s is later than --at %s: give the earlier moment first",
                       options->times.at[0].text, options->times.at[1].text);
}

static int prepare_earlier(struct showing *earlier, const struct options *options)
{
    if (prepare(earlier, options, options->files.at[0], options->times.at) < 0)
        return -1;
    earlier->baseline = earlier->end;
    return play_to_end(earlier) ?: reel_tell_ending(&earlier->reel);
}

int playback_report(const struct options *options, FILE **out, output_opener open_output)
{
    struct showing earlier = {.reel.reader.fd = -1};
    struct showing showing = {.earlier = options->files.count == 2 ? &earlier : NULL};
    size_t times = options->times.count;
    int result = prepare(&showing, options, options->files.at[options->files.count - 1],
                         times ? &options->times.at[times - 1] : NULL);
    if (!result && showing.earlier)
        result = prepare_earlier(&earlier, options);
    else if (!result && times == 2)
        result = prepare_baseline(&showing, options);
    if (!result)
        result = (showing.out = *out = open_output(options)) ? show(&showing) : -1;
    reel_close(&showing.reel);
    reel_close(&earlier.reel);
    return result;
}
