/* Puts one address space's records in order. Its watermark is the first number not yet delivered:
 * nothing below it is missing, and whatever arrives above it waits. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

typedef void (*record_handler)(void *context, const void *record, size_t size, uint32_t time);

struct sequencer {
    record_handler deliver;
    void *context;
    uint64_t watermark;
    bool paused;
    VEC(struct waiting_record) waiting; /* a heap, lowest number first */
};

void sequencer_offer(struct sequencer *sequencer, uint64_t seq, const void *record, size_t size,
                     uint32_t time);
void sequencer_resume(struct sequencer *sequencer);
void sequencer_free(struct sequencer *sequencer);
