/* Opens files that a target names. A path never leads out of the target's root, and nothing but a
 * regular file is opened: opening a FIFO can hang, and opening a device can act. */
#pragma once

#include "model/regions.h"

#include <sys/stat.h>

/* `root` is a descriptor of a folder. Returns a descriptor, or -1. */
int file_open_in_root(int root, const char *path, struct stat *status);

/* The very file that a process has mapped, also if it was deleted or replaced; or -1. */
int file_open_mapped(pid_t pid, const struct backing *backing, struct range range,
                     struct stat *status);
