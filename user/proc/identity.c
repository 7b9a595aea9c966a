#include "proc/identity.h"

#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's setgroups would change every thread. */
static void set_groups(size_t count, const gid_t *groups)
{
    syscall(SYS_setgroups, count, groups);
}

struct own_identity identity_assume(uid_t user, const struct groups *groups)
{
    struct own_identity own = {.count = getgroups(0, NULL)};
    own.others = must_calloc(own.count, sizeof(*own.others));
    own.count = getgroups(own.count, own.others);
    set_groups(groups->count, groups->others);
    own.primary = setfsgid(groups->primary);
    own.user = setfsuid(user);
    return own;
}

void identity_resume(struct own_identity own)
{
    int error = errno;
    setfsuid(own.user);
    setfsgid(own.primary);
    set_groups(own.count, own.others);
    prctl(PR_SET_DUMPABLE, geteuid() == 0); /* the change turned core dumps off */
    free(own.others);
    errno = error;
}
