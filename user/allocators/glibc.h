/* Recognises the mappings that glibc's malloc made before we attached, by their headers. */
#pragma once

#include "model/regions.h"

#include <sys/types.h>

/* Gives each thread arena, and each block that was served by mmap, an owner that is `heap`. */
void glibc_mark_heaps(struct region_map *reading, pid_t pid);
