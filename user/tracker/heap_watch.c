#include "tracker/heap_watch.h"

#include "allocators/allocator.h"
#include "base/log.h"
#include "tracker/attachments.h"
#include "tracker/recording.h"
#include "tracker/sampling.h"

#include <errno.h>

static const char attached_late[] = "blocks older than the probes are not counted";
static const char annotated_early[] = "what it said through nmt.h before the probes is not counted";
static const char probes_interrupted[] = "the kernel removed the probes for a while";
static const char attach_failed[] = "an allocator could not be probed";

static enum reach usual_reach(const struct tracker *tracker)
{
    return tracker->children_inherit ? REACH_CHILDREN : REACH_THREADS;
}

/* Coverage only gets worse while the probes stay on. */
static void degrade(struct space *space, enum coverage coverage, const char *note)
{
    if (space->heap.coverage >= coverage && space->heap.note != annotated_early)
        return;
    space->heap.coverage = coverage;
    space->heap.note = note;
}

static void use(struct space *space, struct attachment *attachment, uint64_t since)
{
    VEC_PUSH(&space->heap.attachments, (struct attachment_use){attachment, since});
}

static bool attach(struct space *space, struct image *image, enum reach reach)
{
    struct attachment *attachment = attachment_new(space->tracker, image, space->pid, reach);
    if (attachment)
        use(space, attachment, space->slot->next_seq);
    else if (errno != ESRCH)
        log_say("cannot probe %s in process %d: %s", image->path, space->pid, strerror(errno));
    return attachment;
}

static const struct attachment_use *use_of(const struct space *space, const struct image *image)
{
    VEC_EACH (use, &space->heap.attachments)
        if (attachment_image(use->attachment) == image)
            return use;
    return NULL;
}

static void detach_all(struct space *space)
{
    VEC_EACH (use, &space->heap.attachments)
        attachment_drop(use->attachment);
    VEC_FREE(&space->heap.attachments);
    space->heap.modules_seen = 0;
}

/* Either the sampling library is probed or the allocators are, never both. */
static bool is_chosen_allocator(const struct space *space, struct image *image)
{
    if (!attachments_probe_allocator(space->tracker, image))
        return false;
    if (image->allocator->is_sampler)
        return space->heap.is_sampled;
    return space->is_hidden || !(space->heap.is_sampled || space->tracker->options->preload);
}

static bool needs_probes(const struct space *space, struct image *image)
{
    return is_chosen_allocator(space, image) || usdt_is_annotated(image);
}

/* A process that has inherited probes on an allocator pays for them, and may as well be exact. */
static bool should_sample(struct space *space)
{
    const struct options *options = space->tracker->options;
    VEC_EACH (use, &space->heap.attachments) {
        const struct allocator *allocator = attachment_image(use->attachment)->allocator;
        if (allocator && !allocator->is_sampler && !options->preload)
            return false;
    }
    return !space->is_hidden && !options->pools.count && sampling_is_possible(space);
}

static void cover_module(struct space *space, struct image *image)
{
    const struct attachment_use *known = use_of(space, image);
    bool is_allocator = is_chosen_allocator(space, image);
    const char *late = is_allocator ? attached_late : annotated_early;
    space->heap.has_allocator |= is_allocator;
    if (known) {
        if (known->since > space->sequencer.watermark)
            degrade(space, COVERAGE_SINCE_ATTACH, late);
    } else if (space->slot->state != SLOT_ENDED &&
               attach(space, image, usual_reach(space->tracker))) {
        degrade(space, COVERAGE_SINCE_ATTACH, late);
        space->slot->pinned |= space->heap.attachments.count == 1;
    } else if (space->heap.coverage != COVERAGE_OFF) {
        degrade(space, COVERAGE_LOSSY, attach_failed);
    } else {
        space->heap.note = attach_failed;
    }
}

void heap_watch_new_modules(struct space *space)
{
    struct heap_watch *watch = &space->heap;
    if (!watch->wanted || watch->modules_seen == space->modules.count)
        return;
    if (!watch->has_allocator)
        watch->is_sampled = should_sample(space);
    while (watch->modules_seen < space->modules.count) {
        module_id module = space->modules.at[watch->modules_seen++];
        struct image *image = space->program->modules.at[module].image;
        if (needs_probes(space, image))
            cover_module(space, image);
    }
    space->slot->heap_on = watch->attachments.count > 0;
}

void heap_watch_start(struct space *space)
{
    if (space->heap.wanted || space->is_32_bit)
        return;
    space->heap.wanted = true;
    space->heap.note = NULL;
    space->heap.window_start = clock_now();
    space->heap.calls_before_window = space->slot->heap_calls;
    heap_watch_new_modules(space);
}

void heap_watch_stop(struct space *space, const char *note)
{
    space->slot->heap_on = space->slot->pinned = false;
    space->slot->scope_epoch += space->heap.wanted;
    detach_all(space);
    recording_forget_heap(space);
    collector_forget_heap(&space->collector);
    space->heap.wanted = space->heap.has_allocator = space->heap.is_sampled = false;
    space->heap.library_interval = 0;
    space->heap.coverage = COVERAGE_OFF;
    space->heap.note = note;
}

void heap_watch_expect(struct space *space, struct image *image)
{
    bool is_preloaded = space->tracker->options->preload &&
                        attachments_probe_allocator(space->tracker, image) &&
                        image->allocator->is_sampler;
    if (!space->heap.wanted || use_of(space, image) ||
        !(is_preloaded || needs_probes(space, image)))
        return;
    if (attach(space, image, usual_reach(space->tracker)))
        space->slot->heap_on = space->slot->pinned = true;
}

static void inherit_attachments(struct space *space, const struct space *predecessor, uint64_t seq)
{
    VEC_EACH (inherited, &predecessor->heap.attachments) {
        struct attachment *attachment = inherited->attachment;
        bool reaches = attachment->pid == space->pid || attachment->reach == REACH_CHILDREN;
        if (reaches && inherited->since <= seq) {
            attachment->references++;
            use(space, attachment, 0);
            space->slot->pinned |= attachment->pid == space->pid;
        }
    }
}

/* Where inherited events can be lost to a relative, a process gets events of its own as well. */
static void pin(struct space *space)
{
    if (space->tracker->events_stay_put || space->slot->pinned || space->slot->state == SLOT_ENDED)
        return;
    bool pinned = true;
    for (size_t i = 0, count = space->heap.attachments.count; i < count && pinned; i++)
        pinned =
            attach(space, attachment_image(space->heap.attachments.at[i].attachment), REACH_TASK);
    space->slot->pinned = pinned;
}

void heap_watch_begin(struct space *space, const struct space *predecessor,
                      const struct record_head *link)
{
    const struct options *options = space->tracker->options;
    if (predecessor && space->slot->heap_on)
        inherit_attachments(space, predecessor, link->seq);
    if (!predecessor || !space->heap.attachments.count || space->is_32_bit) {
        heap_watch_stop(space, NULL);
        if (!options->all)
            heap_watch_start(space);
        return;
    }
    space->heap.coverage = link->kind == RECORD_FORK ? predecessor->heap.coverage : COVERAGE_EXACT;
    space->heap.note = link->kind == RECORD_FORK ? predecessor->heap.note : NULL;
    space->heap.wanted = true;
    space->heap.window_start = clock_now();
    pin(space);
    heap_watch_new_modules(space);
}

static void renew(struct space *space)
{
    degrade(space, COVERAGE_LOSSY, probes_interrupted);
    for (size_t i = 0, count = space->heap.attachments.count; i < count; i++) {
        struct attachment_use old = space->heap.attachments.at[i];
        struct attachment *fresh = attachment_new(space->tracker, attachment_image(old.attachment),
                                                  space->pid, usual_reach(space->tracker));
        if (fresh) {
            space->heap.attachments.at[i].attachment = fresh;
            attachment_drop(old.attachment);
        }
    }
    space->slot->pinned = true;
}

void heap_watch_thread_ended(struct space *space, pid_t thread)
{
    bool lost_anchor = false;
    VEC_EACH (use, &space->heap.attachments) {
        struct attachment *attachment = use->attachment;
        if (attachment->pid != space->pid || !attachment->threads.count)
            continue;
        VEC_EACH (anchor, &attachment->threads)
            if (*anchor == thread)
                VEC_REMOVE(&attachment->threads, anchor);
        bool others_inherited = attachment->covers_all_threads && space->tracker->events_stay_put;
        lost_anchor |= !attachment->threads.count && !others_inherited;
    }
    if (lost_anchor)
        renew(space);
}

void heap_watch_check(struct space *space)
{
    if (__atomic_exchange_n(&space->slot->probes_gone, false, __ATOMIC_RELAXED) &&
        space->heap.attachments.count)
        renew(space);
}

void heap_watch_end(struct space *space)
{
    if (space->slot && space->slot->probes_gone && space->heap.attachments.count)
        degrade(space, COVERAGE_LOSSY, probes_interrupted);
    detach_all(space);
}
