#include "allocators/allocator.h"

#include "allocators/flow.h"
#include "base/log.h"
#include "sample.h"

#include <fnmatch.h>

struct survey {
    VEC(struct allocator_entry) entries;
    bool has_own_operators;
};

/* Of aliases, the first counts, but one that may throw marks them all. */
static void add_entry(struct survey *survey, const struct elf_function *symbol,
                      struct heap_function function)
{
    VEC_EACH (entry, &survey->entries) {
        if (entry->code.start == symbol->address) {
            entry->function.traits |= function.traits & FUNCTION_THROWS;
            entry->function.traits &= function.traits | ~FUNCTION_OPERATOR;
            return;
        }
    }
    struct range code = {symbol->address, symbol->address + symbol->size};
    VEC_PUSH(&survey->entries, (struct allocator_entry){code, function});
}

/* libstdc++'s operators call malloc and free, where we see them anyway. */
static bool bypasses_malloc_for_operators(const char *symbol)
{
    return strstr(symbol, "mallocx") || strcmp(symbol, "tc_malloc") == 0 ||
           strcmp(symbol, "mi_malloc") == 0;
}

static bool is_malloc(const char *symbol)
{
    const char *end = strchrnul(symbol, '\0');
    return end - symbol >= 6 && strcmp(end - 6, "malloc") == 0;
}

static void survey_known(struct survey *survey, const function_vec *symbols)
{
    bool has_malloc = false;
    bool has_free = false;
    VEC_EACH (symbol, symbols) {
        struct heap_function function;
        if (!heap_function_by_name(symbol->name, &function))
            continue;
        has_malloc |= is_malloc(symbol->name);
        has_free |= function.traits == FUNCTION_FREES;
        survey->has_own_operators |= bypasses_malloc_for_operators(symbol->name);
        add_entry(survey, symbol, function);
    }
    for (size_t i = survey->entries.count; i--;) {
        struct allocator_entry *entry = &survey->entries.at[i];
        if (!has_malloc || !has_free ||
            (entry->function.traits & FUNCTION_OPERATOR && !survey->has_own_operators))
            VEC_REMOVE(&survey->entries, entry);
    }
}

static bool names_module(const char *pattern, const char *path)
{
    const char *name = basename(path);
    size_t length = strlen(pattern);
    bool is_stem = strncmp(name, pattern, length) == 0 && name[length] == '.';
    return is_stem || fnmatch(pattern, name, 0) == 0 || fnmatch(pattern, path, 0) == 0;
}

static void survey_pool(struct survey *survey, const function_vec *symbols, const char *path,
                        const struct pool_function *pool)
{
    if (!names_module(pool->module, path))
        return;
    VEC_EACH (symbol, symbols) {
        if (strcmp(symbol->name, pool->symbol) == 0) {
            add_entry(survey, symbol, pool->function);
            return;
        }
    }
    log_say("--allocator: %s has no function %s; `nm` lists its symbols", path, pool->symbol);
}

const struct allocator *allocator_of(struct image *image, const pool_function_vec *pools)
{
    if (!image || image->allocator_sought)
        return image ? image->allocator : NULL;
    image->allocator_sought = true;
    function_vec symbols = {0};
    struct survey survey = {0};
    elf_list_functions(image->elf, &symbols);
    survey_known(&survey, &symbols);
    VEC_EACH (pool, pools)
        survey_pool(&survey, &symbols, image->path, pool);

    if (survey.entries.count) {
        size_t size = survey.entries.count * sizeof(struct allocator_entry);
        image->allocator = must_calloc(1, sizeof(struct allocator) + size);
        image->allocator->count = survey.entries.count;
        /* Not tcmalloc, which stands in for mmap itself. */
        image->allocator->is_whole_file =
            fnmatch("lib@(je|mi)malloc*", basename(image->path), FNM_EXTMATCH) == 0;
        image->allocator->is_sampler =
            usdt_find(image, SAMPLE_PROVIDER, SAMPLE_PROBE, &image->allocator->sampler_probe);
        memcpy(image->allocator->entries, survey.entries.at, size);
    }
    VEC_FREE(&survey.entries);
    VEC_FREE(&symbols);
    return image->allocator;
}

bool allocator_holds(const struct allocator *allocator, uint64_t address)
{
    for (size_t i = 0; i < allocator->count; i++)
        if (range_holds(allocator->entries[i].code, address))
            return true;
    return allocator->is_whole_file;
}

static void plan_probe(probe_plan *plan, const struct image *image, enum probe_role role,
                       union probe_shape shape, uint64_t address)
{
    struct planned_probe probe = {.role = role, .shape = shape};
    if (!image_offset_of(image, address, &probe.offset))
        return;
    VEC_EACH (planned, plan)
        if (planned->role == role && planned->offset == probe.offset)
            return;
    VEC_PUSH(plan, probe);
}

/* A place in the next function would meet that one's calls too. Of two probes on one instruction,
 * either may run first. */
static uint64_t place_of_entry(const struct image *image, const struct allocator_entry *entry,
                               const exit_vec *exits)
{
    uint64_t place = flow_find_cheap_place(image, entry->code.start, entry->function.shape,
                                           entry->function.traits & FUNCTION_FREES);
    bool usable = range_holds(entry->code, place);
    VEC_EACH (exit, exits)
        usable &= exit->address != place;
    return usable ? place : entry->code.start;
}

static void plan_entry(probe_plan *plan, const struct image *image,
                       const struct allocator_entry *entry, const struct id_map *return_probed)
{
    union probe_shape shape = entry->function.shape;
    exit_vec exits = {0};
    if (entry->function.traits & FUNCTION_FREES) {
        plan_probe(plan, image, PROBE_FREE, shape, place_of_entry(image, entry, &exits));
        return;
    }
    shape.exits_probed = !id_map_get(return_probed, entry->code.start);
    if (shape.exits_probed)
        exits = flow_find_exits(image, entry->code.start, return_probed);
    uint64_t place = place_of_entry(image, entry, &exits);
    plan_probe(plan, image, shape.pointer ? PROBE_RESIZE : PROBE_ALLOCATE, shape, place);
    if (!shape.exits_probed)
        plan_probe(plan, image, PROBE_RETURN, (union probe_shape){0}, place);
    VEC_EACH (exit, &exits)
        plan_probe(plan, image, PROBE_EXIT, (union probe_shape){.manner = exit->manner},
                   exit->address);
    VEC_FREE(&exits);
}

void allocator_plan(const struct image *image, bool return_probes, probe_plan *plan)
{
    const struct allocator_entry *entries = image->allocator->entries;
    struct id_map return_probed = {0};
    if (image->allocator->is_sampler) {
        struct usdt_probe probe = image->allocator->sampler_probe;
        VEC_PUSH(plan, (struct planned_probe){.role = PROBE_SAMPLE,
                                              .offset = probe.offset,
                                              .semaphore = probe.semaphore});
        return;
    }
    for (size_t i = 0; return_probes && i < image->allocator->count; i++)
        if (!(entries[i].function.traits & (FUNCTION_FREES | FUNCTION_THROWS)))
            id_map_put(&return_probed, entries[i].code.start, true);
    for (size_t i = 0; i < image->allocator->count; i++)
        plan_entry(plan, image, &entries[i], &return_probed);
    id_map_clear(&return_probed);
}
