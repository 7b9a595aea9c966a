/* Requests to a tracker that has one made-up process. What they hold comes from the input. */
#include "fuzz.h"

#include "../unit/scene.h"
#include "tracker/answers.h"
#include "tracker/reporting.h"
#include "tracker/spaces.h"
#include "tracker/viewing.h"

#include <sys/mman.h>

#define PID 7
#define HEAP ((struct range){0, 1 << 20})

static struct scene *scene;

void reporting_refresh(struct tracker *tracker)
{
    (void)tracker;
    scene_malloc(scene, SITE_FIRST_REAL, 16);
    scene->now += TICKS_A_SECOND;
}

struct space *spaces_find(const struct tracker *tracker, pid_t pid)
{
    return pid == PID ? tracker->spaces.at[0] : NULL;
}

void space_view(struct space *space, const struct report_settings *settings,
                struct process_view *view)
{
    (void)space;
    scene->settings = *settings;
    scene_view(scene, view);
}

bool space_survey(struct space *space, enum survey_depth depth, struct heap_state_settings settings,
                  struct survey *survey)
{
    (void)space;
    (void)depth;
    struct heap_part part = {.kind = HEAP_TRACKED, .range = HEAP};
    *survey =
        (struct survey){.heaps = {settings, &scene->collector.snapshot.heap, .now = scene->now}};
    heap_part_begin(&survey->heaps, &part);
    for (uint64_t at = 16; at < 1024; at += 16)
        heap_part_add(&survey->heaps, &part,
                      &(struct span){{at, at + 16}, {at, at + 16}, at / 16 % 3});
    heap_part_cover(&survey->heaps, &part, HEAP, HEAP.end);
    heap_part_keep(&survey->heaps, &part);
    heap_state_sum_up(&survey->heaps);
    return true;
}

static void ask(struct tracker *tracker, const struct request *request)
{
    struct buffer text;
    enum answer answer = answer_request(tracker, request, buffer_open(&text));
    bool has_format = answer == ANSWER_REPORT && request->question != ASK_BASELINE &&
                      request->question != ASK_STATISTICS && request->question != ASK_STOP;
    check_report(&text, has_format ? request->format : FORMAT_TEXT);
    CHECK(answer != ANSWER_REFUSAL || text.size > 0);
    CHECK(answer != ANSWER_REPORT || request->pid == PID);
    CHECK(tracker->stop_asked == (answer == ANSWER_REPORT && request->question == ASK_STOP));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tracker tracker;
    struct options options = {0};
    scene = scene_new((struct report_settings){0});
    scene->comm = "\033[2J=<b>\"";
    scene_site(scene, "app:main;libc.so.6:\033]0\a</script>\xff");
    region_map_put(&scene->collector.snapshot.regions,
                   &(struct region){HEAP, {.id = 1, .traits = OWNER_HEAP}, .prot = PROT_READ});
    struct program program = {.sites = scene->sites, .named_frames = scene->sites.frames.count};
    struct space space = {
        .tracker = &tracker, .pid = PID, .program = &program, .is_selected = true};
    tracker.options = &options;
    tracker.stop_asked = false;
    VEC_PUSH(&tracker.spaces, &space);
    for (struct input input = {data, MIN(size, 4 * sizeof(struct request))};
         input.size && !tracker.stop_asked;) {
        struct request request;
        take_bytes(&input, &request, sizeof(request));
        request.pid ^= PID; /* so that zeroes are a request that is answered */
        ask(&tracker, &request);
    }
    VEC_FREE(&tracker.spaces);
    view_free_copy(space.asked_baseline);
    scene_free(scene);
    return 0;
}
