/* An ELF file that some target has mapped. It stays open, so it outlives the process and its name.
 * It is read, never mapped: a file that shrinks under a mapping would kill the tracker.
 *
 * An address here is one of the file's own tables, before any relocation. */
#pragma once

#include "base/id_map.h"
#include "model/regions.h"

#include <elfutils/libdw.h>
#include <sys/stat.h>

struct elf_function {
    uint64_t address, size;
    const char *name; /* lives as long as its Elf */
    bool exported;
};

typedef VEC(struct elf_function) function_vec;

struct image {
    struct image_cache *cache;
    unsigned references;
    int fd;
    struct stat status;
    char *path;
    Elf *elf;
    uint64_t entry;
    VEC(Elf64_Phdr) segments;

    /* Filled when first needed. */
    Dwarf_CFI *unwind_data;
    struct id_map steps;
    struct debug_info *debug_info;
    struct allocator *allocator; /* one block of memory, or NULL */
    bool allocator_sought, annotations_sought, is_annotated;
};

/* All zeroes is an empty one. It holds the images that are in use, so each file is read once. */
struct image_cache {
    VEC(struct image *) images;
    bool lacked_descriptors;
};

/* Both return a new reference; NULL if the file cannot be had or is no 64-bit ELF file of ours. */
struct image *image_open_mapped(struct image_cache *cache, pid_t pid, const struct backing *backing,
                                struct range range);
struct image *image_open_path(struct image_cache *cache, const char *path);

struct image *image_hold(struct image *image);
void image_drop(struct image *image);

/* Each is false if the other lies in no loaded segment. */
bool image_address_of(const struct image *image, uint64_t offset, uint64_t *address);
bool image_offset_of(const struct image *image, uint64_t address, uint64_t *offset);

/* How many bytes of code it read. */
size_t image_read_code(const struct image *image, uint64_t address, void *to, size_t size);

/* What a slot of the global offset table is bound to. */
struct binding {
    const char *name; /* "" if not known */
    uint64_t address; /* 0 if the function is another file's, or is chosen at run time */
};

struct binding image_binding(const struct image *image, uint64_t slot);

/* Appends the functions that .symtab and .dynsym define. */
void elf_list_functions(Elf *elf, function_vec *functions);
