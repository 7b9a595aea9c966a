/* Opens a path that may lead through folders where others can write. */
#pragma once

#include <sys/types.h>

/* As open, with mode 0666. But it fails with EPERM, after saying why, at what someone other than
 * root and `user` may have planted: their symbolic link, a hard link in a folder open to them, or
 * their file in a folder open to all. The kernel's fs.protected_* settings refuse only some of
 * these, and may be off. */
int path_open(const char *path, int flags, uid_t user);
