#include "symbols/program.h"

#include "proc/proc.h"
#include "symbols/debug_info.h"
#include "symbols/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define NOBODY 65534

struct program *program_new(struct image_cache *images, struct budget *budget)
{
    struct program *program = must_calloc(1, sizeof(*program));
    *program = (struct program){.references = 1, .images = images, .view = {-1, NOBODY}};
    site_table_init(&program->sites, budget);
    VEC_PUSH(&program->modules, (struct module){0});
    return program;
}

struct program *program_hold(struct program *program)
{
    program->references++;
    return program;
}

void program_drop(struct program *program)
{
    if (!program || --program->references)
        return;
    VEC_EACH (module, &program->modules)
        image_drop(module->image);
    VEC_FREE(&program->modules);
    id_map_clear(&program->scope_tags);
    site_table_free(&program->sites);
    if (program->view.root >= 0)
        close(program->view.root);
    free(program);
}

static bool is_our_root(int root)
{
    struct statx ours;
    struct statx theirs;
    return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino;
}

void program_locate(struct program *program, pid_t thread, pid_t inner_pid, uid_t user)
{
    if (program->inner_pid)
        return;
    program->inner_pid = inner_pid;
    program->view = (struct file_view){proc_open(thread, "root", O_PATH), user};
    if (program->view.root >= 0 && is_our_root(program->view.root)) {
        close(program->view.root);
        program->view.root = -1;
    }
}

module_id program_module(struct program *program, pid_t pid, const struct backing *backing,
                         struct range range)
{
    VEC_EACH (module, &program->modules)
        if (module->inode == backing->inode && module->device == backing->device)
            return module - program->modules.at;
    struct image *image = image_open_mapped(program->images, pid, backing, range);
    VEC_PUSH(&program->modules, (struct module){image, backing->device, backing->inode});
    return site_table_add_module(&program->sites, backing->name);
}

static void name_from_perf_map(struct program *program)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", program->inner_pid);
    int fd = file_view_open(program->view, path);
    if (fd < 0)
        return;
    FILE *map = must_have(fdopen(fd, "r"));
    perf_map_name_frames(map, &program->sites, program->named_frames);
    fclose(map);
}

static void name_frame(struct program *program, struct frame *frame)
{
    struct image *image = program->modules.at[frame->module].image;
    if (image)
        image_name(image, program->view, frame->address, &frame->symbols);
    VEC_EXTEND(&frame->symbols, 1);
    VEC_EACH (symbol, &frame->symbols)
        if (!symbol->function)
            symbol->function =
                must_format("%s+0x%" PRIx64, site_table_module_name(&program->sites, frame->module),
                            frame->address);
}

void program_name_frames(struct program *program)
{
    if (program->named_frames == program->sites.frames.count)
        return;
    name_from_perf_map(program);
    while (program->named_frames < program->sites.frames.count)
        name_frame(program, &program->sites.frames.at[program->named_frames++]);
}
