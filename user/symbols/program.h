/* The code of one exec, shared with its forks: the modules, and the call sites in them. */
#pragma once

#include "proc/proc.h"
#include "symbols/debug_files.h"
#include "symbols/image.h"

struct module {
    struct image *image; /* NULL if the file could not be read */
    uint32_t device;
    uint64_t inode;
};

struct program {
    unsigned references;
    struct image_cache *images;
    struct site_table sites;
    VEC(struct module) modules; /* by module id */
    struct id_map module_ids;   /* by device and inode */
    frame_id named_frames;      /* all below this one */
    struct id_map scope_tags;   /* the key by which BPF knows a tag -> its label */
    struct file_view view;
    pid_t inner_pid; /* 0 until the process was seen alive */
};

struct program *program_new(struct image_cache *images, struct budget *budget);
struct program *program_hold(struct program *program);
void program_drop(struct program *program);

/* Notes where the process's files are and whose rights it has, while /proc can still tell. */
void program_locate(struct program *program, pid_t thread, const struct proc_status *status);

/* The module of a mapped file, which is opened when it is first seen. */
module_id program_module(struct program *program, pid_t pid, const struct backing *backing,
                         struct range range);

/* Names every frame that has no name yet. This is the dear part, so it waits for a report. */
void program_name_frames(struct program *program);

/* The same for one module's frames; `context` is a program. */
void program_name_module(void *context, module_id module);
