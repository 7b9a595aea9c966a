/* The tracker's own descriptors. Those that targets tie up leave some over, so that /proc can
 * always be read: a failure there means that a process is gone. */
#pragma once

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 64

/* Returns `fd`; or closes it and fails with EMFILE, if it is one of the spare ones. */
static inline int descriptor_to_keep(int fd)
{
    struct rlimit limit;
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}
