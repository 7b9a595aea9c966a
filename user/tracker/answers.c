#include "tracker/answers.h"

#include "report/heap.h"
#include "tracker/reporting.h"
#include "tracker/spaces.h"
#include "tracker/viewing.h"

static enum answer refuse(FILE *out, const char *why)
{
    fputs(why, out);
    return ANSWER_REFUSAL;
}

static struct report_settings settings_for(const struct tracker *tracker,
                                           const struct request *request)
{
    enum question question = request->question;
    struct report_settings settings = {
        .format = request->format,
        .scale = request->scale,
        .top = request->top,
        .granule = request->granule,
        .heap_views = request->heap_views,
        .analysis = {.diff = question == ASK_SUMMARY_DIFF || question == ASK_DETAIL_DIFF,
                     .leaks = question == ASK_LEAKS,
                     .wrappers = tracker->options->report.analysis.wrappers,
                     .patterns = tracker->options->report.analysis.patterns},
    };
    if (question == ASK_DETAIL || question == ASK_DETAIL_DIFF || question == ASK_LEAKS)
        settings.by = BY_SITE;
    else if (question == ASK_MAP || question == ASK_CAUSES)
        settings.by = question == ASK_MAP ? BY_REGION : BY_CAUSE;
    return settings;
}

static enum answer answer_with_report(struct space *space, const struct report_settings *settings,
                                      FILE *out)
{
    if (settings->analysis.diff && !space->asked_baseline)
        return refuse(out, "there is nothing to compare with: ask for `baseline` first");
    struct process_view view;
    space_view(space, settings, &view);
    if (settings->analysis.diff)
        view_compare(&view, space->asked_baseline);
    view_sort(&view, &settings->analysis);
    report_write_header(out, settings);
    report_write(
        out, settings,
        &(struct report){clock_read(CLOCK_REALTIME), {&view, 1, 1}, space->tracker->statistics});
    view_free(&view);
    return ANSWER_REPORT;
}

/* As deep as any later diff may need. */
static enum answer take_baseline(struct space *space, struct report_settings *settings, FILE *out)
{
    struct process_view view;
    settings->format = FORMAT_TEXT;
    space_view(space, settings, &view);
    view_free_copy(space->asked_baseline);
    space->asked_baseline = view_copy(&view);
    view_free(&view);
    fputs("Baseline taken\n", out);
    return ANSWER_REPORT;
}

static enum answer answer_with_heap(struct space *space, const struct report_settings *settings,
                                    FILE *out)
{
    struct survey survey;
    struct blamer blamer;
    bool taken = space_survey(space, SURVEY_HEAPS, heap_state_settings_of(settings), &survey);
    program_name_frames(space->program);
    blamer_init(&blamer, &space->program->sites, &settings->analysis.wrappers);
    if (taken)
        heap_report_write(out, settings,
                          &(struct heap_report){clock_read(CLOCK_REALTIME), space->pid, space->comm,
                                                &survey.heaps, &blamer});
    blamer_free(&blamer);
    survey_free(&survey);
    return taken ? ANSWER_REPORT
                 : refuse(
                       out,
                       "the process is exiting, or its heap is too sparse for a kernel before 6.7");
}

static bool is_valid(const struct request *request)
{
    return request->question < QUESTIONS && request->format <= FORMAT_HTML &&
           request->scale >= SCALE_TO_FIT && request->scale <= LARGEST_SCALE &&
           request->top <= INT32_MAX;
}

static struct space *find_selected(const struct tracker *tracker, pid_t pid)
{
    struct space *space = spaces_find(tracker, pid);
    return space && space->program && space->is_selected ? space : NULL;
}

enum answer answer_request(void *context, const struct request *request, FILE *out)
{
    struct tracker *tracker = context;
    if (!is_valid(request))
        return refuse(out, "the request is malformed");
    if (find_selected(tracker, request->pid))
        reporting_refresh(tracker);
    struct space *space = find_selected(tracker, request->pid);
    if (!space)
        return ANSWER_NOT_MINE;
    struct report_settings settings = settings_for(tracker, request);
    switch (request->question) {
    case ASK_BASELINE:
        return take_baseline(space, &settings, out);
    case ASK_HEAP:
        return answer_with_heap(space, &settings, out);
    case ASK_STATISTICS:
        statistics_write(out, &tracker->statistics);
        putc('\n', out);
        return ANSWER_REPORT;
    case ASK_STOP:
        tracker->stop_asked = true;
        fputs("The tracker is stopping\n", out);
        return ANSWER_REPORT;
    default:
        return answer_with_report(space, &settings, out);
    }
}
