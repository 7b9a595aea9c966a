#include "symbols/program.h"

#include "base/descriptors.h"
#include "symbols/debug_info.h"
#include "symbols/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define NOBODY 65534

struct program *program_new(struct image_cache *images, struct budget *budget)
{
    struct program *program = must_calloc(1, sizeof(*program));
    *program = (struct program){
        .references = 1, .images = images, .view = {-1, NOBODY, {.primary = NOBODY}}};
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
    id_map_clear(&program->module_ids);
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

void program_locate(struct program *program, pid_t thread, const struct proc_status *status)
{
    if (!program->inner_pid) {
        int root = proc_open(thread, "root", O_PATH);
        if (root >= 0 && is_our_root(root))
            close(root);
        else if ((program->view.root = descriptor_to_keep(root)) < 0)
            return;
        program->inner_pid = status->inner_pid;
    }
    if (program->inner_pid == status->inner_pid) { /* it may have given up its privileges since */
        program->view.user = status->user;
        program->view.groups = status->groups;
    }
}

module_id program_module(struct program *program, pid_t pid, const struct backing *backing,
                         struct range range)
{
    uint64_t key = hash_mix(hash_mix(0, backing->device), backing->inode);
    module_id known = id_map_get(&program->module_ids, key);
    if (known)
        return known;
    id_map_put(&program->module_ids, key, program->modules.count);
    struct image *image = image_open_mapped(program->images, pid, backing, range);
    VEC_PUSH(&program->modules, (struct module){image, backing->device, backing->inode});
    return site_table_add_module(&program->sites, backing->name);
}

static void name_from_perf_map(struct program *program)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", program->inner_pid);
    int fd = file_view_open_own(program->view, path);
    if (fd < 0)
        return;
    FILE *map = must_have(fdopen(fd, "r"));
    perf_map_name_frames(map, &program->sites, program->named_frames);
    fclose(map);
}

static void name_frame(struct program *program, struct frame *frame)
{
    struct image *image = program->modules.at[frame->module].image;
    if (image && !frame->symbols.count)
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

void program_name_module(void *context, module_id module)
{
    struct program *program = context;
    if (module == MODULE_ANONYMOUS)
        program_name_frames(program);
    for (frame_id id = program->named_frames; id < program->sites.frames.count; id++)
        if (program->sites.frames.at[id].module == module)
            name_frame(program, &program->sites.frames.at[id]);
}
