/* Turns the records of nmt.h, and the names of mappings and threads, into events. */
#pragma once

#include "tracker/tracker.h"

/* `event` has its number, time and call site. */
void annotating_translate(struct space *space, const struct annotation_record *record,
                          struct event *event);
void annotating_name_thread(struct space *space, const struct task_record *record,
                            struct event *event);

/* The tag of the scope that BPF knows by this key; 0 for none. */
label_id annotating_scope_tag(const struct space *space, uint64_t key);

/* Whether the process has annotations that no probe listens to. */
bool annotating_is_deaf(const struct space *space);
