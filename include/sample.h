/* The contract between the sampling library and the tracker. A service keeps the library that it
 * was started with, so any change here needs a new SAMPLE_PROBE. */
#pragma once

#include "step.h"

#define SAMPLE_LIBRARY "libnmt-sample.so"
#define SAMPLE_PROVIDER "nmt_sample"
#define SAMPLE_PROBE "message_v1" /* its first argument is a struct sample_message */

#define SAMPLE_INTERVAL_VARIABLE "NMT_SAMPLE_BYTES"
#define SAMPLE_USUAL_INTERVAL (512ULL << 10)
#define SAMPLE_LONGEST_INTERVAL (1ULL << 36)

enum sample_kind {
    SAMPLE_ALLOCATED, /* or resized, if there is an old address */
    SAMPLE_FREEING,
    SAMPLE_RESIZING,
    SAMPLE_LOST, /* the library had no room to remember a block */
};

struct sample_message {
    __u64 kind;
    __u64 interval;      /* a block is sampled with probability 1 - exp(-size / interval) */
    __u64 address, size; /* address 0: a resize failed or, with size 0, only ended the old block */
    __u64 old_address;
    struct unwind_regs caller;
};

/* It lies where the probe's note says that the semaphore does. */
struct sample_state {
    __u16 semaphore;
    __u16 bypassed; /* another allocator comes before the library, and gets the calls */
};
