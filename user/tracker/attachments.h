/* An attachment aims one file's heap probes at one process. Its descendants inherit the effect, so
 * they share the attachment, which lasts as long as any of them. */
#pragma once

#include "probe/uprobes.h"
#include "tracker/tracker.h"

struct attachment {
    unsigned references;
    struct probed_file *file;
    pid_t pid;
    enum reach reach;
    fd_vec events;
    pid_vec threads;         /* on which the events were opened, and that still live */
    bool covers_all_threads; /* and so all that start later */
};

struct attachment_use {
    struct attachment *attachment;
    uint64_t since; /* the space's records from this number on were made with it in place */
};

/* NULL, with errno set, on failure. `image` must have an allocator or annotations. */
struct attachment *attachment_new(struct tracker *tracker, struct image *image, pid_t pid,
                                  enum reach reach);
void attachment_drop(struct attachment *attachment);

/* Whether the image has an allocator that this level probes. */
bool attachments_probe_allocator(const struct tracker *tracker, struct image *image);

struct image *attachment_image(const struct attachment *attachment);

/* Starts to remove from the kernel the probes of files that no attachment uses. That is slow, so
 * it goes on in the background until the second call. */
void attachments_sweep(struct tracker *tracker);
void attachments_await_sweep(struct tracker *tracker);
