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
    size_t waiting;
    struct waiting_record **window; /* by number, from the watermark on and around */
    size_t window_size;             /* a power of two, or 0 */
};

void sequencer_offer(struct sequencer *sequencer, uint64_t seq, const void *record, size_t size,
                     uint32_t time);
void sequencer_resume(struct sequencer *sequencer);
void sequencer_free(struct sequencer *sequencer);
