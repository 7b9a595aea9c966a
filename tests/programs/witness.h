/* Leaks a block, and says "SIZE FILE:ADDRESS..." for the stack that backtrace() sees there. */
#pragma once

#include "ledger.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#define WITNESSED(allocation, size) (REQUIRE(allocation), testify(size))

static OWN_FRAME void testify(size_t size)
{
    void *frames[256];
    char line[8000];
    int depth = backtrace(frames, 256);
    int length = sprintf(line, "%zu", size);
    for (int i = 1; i < depth; i++) {
        Dl_info info;
        struct link_map *file;
        REQUIRE(dladdr1(frames[i], &info, (void **)&file, RTLD_DL_LINKMAP));
        length += sprintf(line + length, " %s:%lx", basename(info.dli_fname),
                          (uintptr_t)frames[i] - file->l_addr);
    }
    say("%s", line);
}
