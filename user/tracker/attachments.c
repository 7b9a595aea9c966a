#include "tracker/attachments.h"

#include "allocators/allocator.h"
#include "symbols/usdt.h"

#include <errno.h>

/* One thread's events cover its process while it lives; others matter only for what they fork, and
 * for when it exits. Every event lengthens a list that each probe hit may have to search. */
#define MOST_THREADS 128
#define MOST_THREADS_WITH_ALL 1

struct probed_file {
    struct image *image;
    struct uprobes uprobes;
    unsigned users;
};

bool attachments_probe_allocator(const struct tracker *tracker, struct image *image)
{
    return tracker->options->level != LEVEL_VM && allocator_of(image, &tracker->options->pools);
}

static void plan_probes(const struct tracker *tracker, struct image *image, probe_plan *plan)
{
    struct usdt_probe annotation;
    if (attachments_probe_allocator(tracker, image))
        allocator_plan(image, tracker->return_probes, plan);
    if (usdt_find_annotation(image, &annotation))
        VEC_PUSH(plan, (struct planned_probe){.role = PROBE_ANNOTATION,
                                              .offset = annotation.offset,
                                              .semaphore = annotation.semaphore});
}

static struct probed_file *probe_file(struct tracker *tracker, struct image *image)
{
    VEC_EACH (file, &tracker->probed_files)
        if ((*file)->image == image)
            return *file;
    struct probed_file file = {0};
    probe_plan plan = {0};
    plan_probes(tracker, image, &plan);
    int error = uprobes_open(&file.uprobes, &tracker->probes, image->fd, &plan);
    VEC_FREE(&plan);
    if (error) {
        errno = -error;
        return NULL;
    }
    file.image = image_hold(image);
    struct probed_file *kept = must_copy(&file, sizeof(file));
    VEC_PUSH(&tracker->probed_files, kept);
    return kept;
}

static bool has_thread(const pid_vec *threads, pid_t wanted)
{
    VEC_EACH (thread, threads)
        if (*thread == wanted)
            return true;
    return false;
}

/* Threads may start meanwhile, so it looks again until it finds no new one. Returns an errno. */
static int aim_at_threads(struct attachment *attachment, size_t most)
{
    pid_vec tried = {0};
    int error = 0;
    for (size_t before = SIZE_MAX; before != tried.count && !error;) {
        pid_vec threads = {0};
        before = tried.count;
        proc_list_threads(attachment->pid, &threads);
        attachment->covers_all_threads = attachment->reach != REACH_TASK;
        VEC_EACH (thread, &threads) {
            if (error || has_thread(&tried, *thread))
                continue;
            if (attachment->threads.count == most) {
                attachment->covers_all_threads = false;
                break;
            }
            VEC_PUSH(&tried, *thread);
            error = -uprobes_aim(&attachment->file->uprobes, *thread, attachment->reach,
                                 &attachment->events);
            if (!error)
                VEC_PUSH(&attachment->threads, *thread);
            error = error == ESRCH ? 0 : error;
        }
        VEC_FREE(&threads);
    }
    VEC_FREE(&tried);
    return error ?: attachment->threads.count ? 0 : ESRCH;
}

struct attachment *attachment_new(struct tracker *tracker, struct image *image, pid_t pid,
                                  enum reach reach)
{
    struct probed_file *file = probe_file(tracker, image);
    if (!file)
        return NULL;
    struct attachment *attachment = must_calloc(1, sizeof(*attachment));
    *attachment = (struct attachment){.references = 1, .file = file, .pid = pid, .reach = reach};
    file->users++;
    bool few = tracker->options->all || reach == REACH_TASK;
    int error = aim_at_threads(attachment, few ? MOST_THREADS_WITH_ALL : MOST_THREADS);
    if (!error)
        return attachment;
    attachment_drop(attachment);
    errno = error;
    return NULL;
}

void attachment_drop(struct attachment *attachment)
{
    if (--attachment->references)
        return;
    fd_vec_close(&attachment->events);
    VEC_FREE(&attachment->threads);
    attachment->file->users--;
    free(attachment);
}

struct image *attachment_image(const struct attachment *attachment)
{
    return attachment->file->image;
}

static void *close_unused(void *unused)
{
    uprobes_close(unused);
    free(unused);
    return NULL;
}

void attachments_await_sweep(struct tracker *tracker)
{
    if (tracker->is_sweeping)
        pthread_join(tracker->sweeper, NULL);
    tracker->is_sweeping = false;
}

void attachments_sweep(struct tracker *tracker)
{
    struct uprobes *unused = must_calloc(1, sizeof(*unused));
    attachments_await_sweep(tracker);
    for (size_t i = tracker->probed_files.count; i--;) {
        struct probed_file *file = tracker->probed_files.at[i];
        if (file->users)
            continue;
        VEC_EACH (event, &file->uprobes.events)
            VEC_PUSH(&unused->events, *event);
        VEC_FREE(&file->uprobes.events);
        image_drop(file->image);
        free(file);
        VEC_REMOVE(&tracker->probed_files, &tracker->probed_files.at[i]);
    }
    tracker->is_sweeping = pthread_create(&tracker->sweeper, NULL, close_unused, unused) == 0;
    if (!tracker->is_sweeping)
        close_unused(unused);
}
