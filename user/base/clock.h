#pragma once

#include <stdint.h>
#include <time.h>

typedef int64_t nanoseconds;

#define MILLISECOND ((nanoseconds)1000000)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

static inline nanoseconds clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline nanoseconds clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
