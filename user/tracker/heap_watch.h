/* Keeps a space's heap probes in place, and its coverage true. */
#pragma once

#include "tracker/tracker.h"

/* `link` is the record in `predecessor` that began the space; both are NULL for an attach. */
void heap_watch_begin(struct space *space, const struct space *predecessor,
                      const struct record_head *link);
void heap_watch_end(struct space *space);

/* Starting forgets nothing; stopping forgets all blocks. `note` says why, and must be a constant.
 */
void heap_watch_start(struct space *space);
void heap_watch_stop(struct space *space, const char *note);

/* Probes a file ahead of the exec that will map it. */
void heap_watch_expect(struct space *space, struct image *image);

void heap_watch_new_modules(struct space *space);
void heap_watch_thread_ended(struct space *space, pid_t thread);

/* Puts probes back that the kernel has taken away. */
void heap_watch_check(struct space *space);
