#include "tracker/overhead.h"

#include "base/log.h"
#include "tracker/heap_watch.h"

#define WINDOW (800 * MILLISECOND)
#define FIRST_PAUSE (30 * SECOND)
#define LONGEST_PAUSE (480 * SECOND)
#define YOUNGEST_PROBED SECOND
#define HIGH_OVERHEAD 0.1

static double window_cost(const struct space *space)
{
    uint64_t calls = space->slot->heap_calls - space->heap.calls_before_window;
    return (double)calls * space->tracker->call_cost;
}

static void close_window(struct space *space, nanoseconds now)
{
    space->heap.cost += (nanoseconds)window_cost(space);
    space->heap.probed_time += now - space->heap.window_start;
    space->heap.window_start = now;
    space->heap.calls_before_window = space->slot->heap_calls;
}

static void suspend(struct space *space, nanoseconds now)
{
    struct heap_watch *watch = &space->heap;
    if (!watch->pause)
        log_say(
            "process %d (%s) allocates too often for --max-overhead %g: its heap probes are off, "
            "and will be tried again",
            space->pid, space->comm, 100 * space->tracker->options->max_overhead);
    watch->pause = watch->pause ? MIN(2 * watch->pause, LONGEST_PAUSE) : FIRST_PAUSE;
    watch->retry_at = now + watch->pause;
    close_window(space, now);
    heap_watch_stop(space, "over the budget of --max-overhead");
}

static void watch_cost(struct space *space, nanoseconds now)
{
    double limit = space->tracker->options->max_overhead;
    nanoseconds elapsed = now - space->heap.window_start;
    double share = window_cost(space) / (double)MAX(elapsed, WINDOW);
    if (limit && share > limit) {
        suspend(space, now);
        return;
    }
    if (elapsed < WINDOW)
        return;
    if (!limit && share > HIGH_OVERHEAD && !space->heap.warned) {
        log_say("warning: heap probes cost process %d (%s) about %.0f%% of a core; --level vm "
                "avoids that, and --max-overhead bounds it",
                space->pid, space->comm, 100 * share);
        space->heap.warned = true;
    }
    close_window(space, now);
}

static bool holds_a_place(const struct space *space)
{
    return space->slot && space->heap.attachments.count && !space->is_hidden;
}

static bool is_candidate(const struct space *space, nanoseconds now)
{
    const struct options *options = space->tracker->options;
    return space->slot && space->program && space->is_selected && !space->heap.wanted &&
           !space->is_32_bit && now >= space->heap.retry_at &&
           (!options->all || now - space->start_time >= YOUNGEST_PROBED);
}

/* The most deserving first. */
static int compare_merit(const void *left, const void *right)
{
    const struct space *a = *(struct space *const *)left;
    const struct space *b = *(struct space *const *)right;
    return ORDER(MAX(b->growth, 0), MAX(a->growth, 0))
               ?: ORDER(b->usage.anon, a->usage.anon)
               ?: ORDER(a->pid, b->pid);
}

static void list_candidates(const struct tracker *tracker, space_vec *candidates)
{
    nanoseconds now = clock_now();
    VEC_EACH (space, &tracker->spaces)
        if (is_candidate(*space, now))
            VEC_PUSH(candidates, *space);
    VEC_SORT(candidates, compare_merit);
}

static void fill_places(struct tracker *tracker, size_t places)
{
    space_vec candidates = {0};
    if (places)
        list_candidates(tracker, &candidates);
    for (size_t i = 0; i < candidates.count && places; i++) {
        heap_watch_start(candidates.at[i]);
        places -= holds_a_place(candidates.at[i]);
    }
    VEC_FREE(&candidates);
}

void overhead_enforce(struct tracker *tracker)
{
    size_t places = tracker->options->all ? tracker->options->heap_processes : SIZE_MAX;
    nanoseconds now = clock_now();
    VEC_EACH (each, &tracker->spaces) {
        struct space *space = *each;
        if (!holds_a_place(space))
            continue;
        heap_watch_check(space);
        if (!space->is_selected || !places)
            heap_watch_stop(space, NULL);
        else
            watch_cost(space, now);
        places -= holds_a_place(space);
    }
    fill_places(tracker, places);
}

/* Only growth displaces, as a process that loses its probes loses its blocks. */
void overhead_rechoose(struct tracker *tracker)
{
    space_vec candidates = {0};
    space_vec holders = {0};
    VEC_EACH (space, &tracker->spaces)
        if (holds_a_place(*space))
            VEC_PUSH(&holders, *space);
    if (tracker->options->all && holders.count >= tracker->options->heap_processes)
        list_candidates(tracker, &candidates);
    VEC_SORT(&holders, compare_merit);
    VEC_EACH (candidate, &candidates) {
        if (!holders.count ||
            (*candidate)->growth <= 2 * MAX(holders.at[holders.count - 1]->growth, 0))
            break;
        heap_watch_start(*candidate);
        if (holds_a_place(*candidate))
            heap_watch_stop(holders.at[--holders.count], NULL);
    }
    VEC_FREE(&candidates);
    VEC_FREE(&holders);
}

double overhead_of(const struct space *space)
{
    return space->heap.probed_time ? (double)space->heap.cost / (double)space->heap.probed_time : 0;
}

void overhead_settle(struct space *space)
{
    if (holds_a_place(space))
        close_window(space, clock_now());
}
