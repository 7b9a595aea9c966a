/* What a JVM tells of itself without being asked: where its heap and its code lie, and how many
 * classes it has. All of it reaches the snapshot as tags and counters. */
#pragma once

#include <stddef.h>

struct space;

/* All zeroes to begin with. */
struct jvm_watch {
    size_t modules_seen; /* of space.modules */
    struct jvm *jvm;     /* NULL unless libjvm is among them */
};

/* After each batch of a space's records, while it still counts as busy. */
void jvm_watch_settle(struct jvm_watch *watch, struct space *space);

/* Before each report of a live space. */
void jvm_watch_refresh(struct jvm_watch *watch, struct space *space);
void jvm_watch_free(struct jvm_watch *watch);
