#include "tracker/start.h"

#include "base/log.h"
#include "probe/seccomp.h"
#include "tracker/attachments.h"
#include "tracker/calibrate.h"
#include "tracker/command.h"
#include "tracker/heap_watch.h"
#include "tracker/overhead.h"
#include "tracker/sampling.h"
#include "tracker/spaces.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_DESCRIPTORS (1 << 20)
#define LARGEST_QUEUE (256 << 20)

int start_check_pids(const struct options *options)
{
    VEC_EACH (pid, &options->pids) {
        struct proc_status status;
        if (!proc_read_status(*pid, &status))
            return log_failure("no such process: %d; `pgrep NAME` finds a process's id", *pid);
        if (status.process != *pid)
            return log_failure("%d is a thread; track its process, with -p %d", *pid,
                               status.process);
        if (*pid == getpid())
            return log_failure("%d is the tracker itself; give another process's id", *pid);
        if (!proc_find_live_thread(*pid, &status))
            return log_failure(
                "%d (%s) has no memory to track: it is a kernel thread, or has exited", *pid,
                status.comm);
    }
    return 0;
}

/* Every target takes descriptors, for its probes and for its files. */
static void allow_many_descriptors(void)
{
    struct rlimit limit = {MOST_DESCRIPTORS, MOST_DESCRIPTORS};
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int load(struct tracker *tracker)
{
    const struct options *options = tracker->options;
    size_t queue_limit = MIN(options->max_memory / 4, LARGEST_QUEUE);
    tracker->budget.limit = options->max_memory - queue_limit;
    /* Inherited probes cannot be taken off one process alone. */
    tracker->children_inherit = !options->all && !options->no_children && !options->max_overhead;
    tracker->return_probes = !options->no_return_probes && !seccomp_sees_return_probes();
    tracker->events_stay_put = inherited_events_stay_put();
    struct probe_config config = {
        .ring_size = options->ring_size,
        .rings = options->rings,
        .sample_bytes = options->sample_bytes,
        .all_processes = options->all,
        .follow_children = !options->no_children,
        .children_inherit = tracker->children_inherit,
        .events_may_swap = !tracker->events_stay_put,
        .heap_probes = options->level != LEVEL_VM,
        .whole_heap_stacks = options->level == LEVEL_DETAIL,
        .always_copy = options->always_copy,
        .faults = options->faults,
    };
    allow_many_descriptors();
    if (probes_open(&tracker->probes, config, options->verbose) < 0)
        return -1;
    tracker->drain =
        drain_start(tracker->probes.rings.at, tracker->probes.rings.count, queue_limit);
    return tracker->drain ? 0 : log_failure("cannot read the ring buffer: %s", strerror(errno));
}

static struct space *adopt_target(struct tracker *tracker, pid_t pid)
{
    if (probes_adopt(&tracker->probes, pid) < 0)
        return NULL;
    spaces_catch_up(tracker);
    struct space *space = spaces_find(tracker, pid);
    if (space)
        space->is_named_target = true;
    else
        log_say("process %d exited before tracking began", pid);
    return space;
}

static int adopt_command(struct tracker *tracker, pid_t pid)
{
    struct space *space = adopt_target(tracker, pid);
    string_vec paths = {0};
    if (!space)
        return -1;
    command_guess_files(tracker->options->command, &paths);
    char *library = tracker->options->preload ? sampling_locate_library() : NULL;
    if (library)
        VEC_PUSH(&paths, library);
    VEC_EACH (path, &paths) {
        struct image *image = image_open_path(&tracker->images, *path);
        heap_watch_expect(space, image);
        image_drop(image);
    }
    string_vec_free(&paths);
    tracker->has_baseline =
        tracker->options->interval == NEVER; /* one report: compare with nothing */
    return 0;
}

static void announce(const struct tracker *tracker, pid_t command)
{
    static const char *const levels[] = {"vm", "summary", "detail"};
    const struct options *options = tracker->options;
    const struct space *first =
        options->pids.count == 1 ? spaces_find(tracker, options->pids.at[0]) : NULL;
    size_t count = 0;
    VEC_EACH (space, &tracker->spaces)
        count += (*space)->is_selected;
    if (command || first)
        log_say("tracking process %d (%s) at level %s", command ?: first->pid,
                command ? options->command[0] : first->comm, levels[options->level]);
    else
        log_say("tracking %zu processes%s at level %s", count,
                options->all ? ", and any that start," : "", levels[options->level]);
}

int tracker_start(struct tracker *tracker, struct held_child *calibration,
                  const struct held_child *command)
{
    const struct options *options = tracker->options;
    tracker->hidden_pid = calibration->pid;
    if (load(tracker) < 0)
        return -1;
    pid_t first = options->all ? EVERY_PROCESS : calibration->pid;
    if (first && probes_adopt(&tracker->probes, first) < 0)
        return -1;
    spaces_catch_up(tracker);
    if (calibration->pid && calibrate(tracker, calibration) < 0)
        return -1;
    VEC_EACH (pid, &options->pids)
        if (!adopt_target(tracker, *pid))
            return -1;
    if (command->pid && adopt_command(tracker, command->pid) < 0)
        return -1;
    overhead_enforce(tracker);
    announce(tracker, command->pid);
    return 0;
}

void tracker_stop(struct tracker *tracker)
{
    drain_stop(tracker->drain);
    spaces_drop(tracker, true);
    attachments_sweep(tracker);
    attachments_await_sweep(tracker);
    probes_close(&tracker->probes);
    VEC_FREE(&tracker->spaces);
    VEC_FREE(&tracker->busy_spaces);
    VEC_FREE(&tracker->probed_files);
    VEC_FREE(&tracker->images.images);
}
