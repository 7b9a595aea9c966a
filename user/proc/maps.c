#include "proc/maps.h"

#include "proc/proc.h"

#include <sys/mman.h>

#define DELETED " (deleted)"

char *proc_parse_range(const char *line, struct range *range)
{
    char *at;
    range->start = strtoull(line, &at, 16);
    if (at == line || *at != '-')
        return NULL;
    range->end = strtoull(at + 1, &at, 16);
    return *at == ' ' && range->end <= ARCH_USER_END ? at + 1 : NULL;
}

static void clean_name(char *name)
{
    size_t length = strlen(name);
    if (length > strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0)
        name[length - strlen(DELETED)] = '\0';
    for (char *at = name; (at = strstr(at, "\\012")); at++) {
        *at = '\n';
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

static uint8_t traits_by_name(const char *name)
{
    if (strcmp(name, "[heap]") == 0)
        return OWNER_HEAP;
    if (strcmp(name, "[stack]") == 0)
        return OWNER_STACK;
    if (strncmp(name, "/SYSV", strlen("/SYSV")) == 0)
        return OWNER_SYSV;
    return name[0] == '[' && strncmp(name, "[anon", strlen("[anon")) != 0 ? OWNER_KERNEL : 0;
}

static bool parse_line(char *line, struct region *region)
{
    char *access = proc_parse_range(line, &region->range);
    if (!access || strnlen(access, 5) < 5)
        return false;
    char *at;
    uint64_t offset = strtoull(access + 4, &at, 16);
    uint32_t device = strtoul(at, &at, 16) << DEVICE_MINOR_BITS;
    if (*at != ':')
        return false;
    device |= strtoul(at + 1, &at, 16);
    uint64_t inode = strtoull(at, &at, 10);
    char *name = at + strspn(at, " ");

    clean_name(name);
    region->prot = (access[0] == 'r') * PROT_READ | (access[1] == 'w') * PROT_WRITE |
                   (access[2] == 'x') * PROT_EXEC;
    region->dont_fork = strcmp(name, "[uprobes]") == 0;
    region->owner.traits = traits_by_name(name) | (access[3] == 's') * OWNER_SHARED;
    if (*name && region->owner.traits != OWNER_HEAP) {
        region->owner.backing = backing_new(device, inode, name);
        region->owner.origin = region->range.start - offset;
    }
    return true;
}

void proc_parse_maps(char *text, struct region_map *reading)
{
    uint64_t id = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct region region = {.owner.id = ++id};
        if (parse_line(line, &region))
            region_map_put(reading, &region);
        backing_drop(region.owner.backing);
    }
}

bool proc_read_maps(pid_t pid, struct region_map *reading)
{
    char *text = proc_read(pid, "maps");
    if (text)
        proc_parse_maps(text, reading);
    free(text);
    return reading->count > 0;
}
