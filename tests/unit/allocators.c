#include "unit.h"

#include "allocators/allocator.h"
#include "allocators/flow.h"

#include <fnmatch.h>

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"

/* Functions whose right probe places can be read off. */
__asm__(
    ".text\n"
    ".macro function name\n.globl \\name\n.type \\name, @function\n\\name:\n.endm\n"
    "function with_endbr\n endbr64\n mov %rdi, %rax\n function with_endbr_push\n push %rbx\n "
    "pop %rbx\n ret\n"
    "function moves_argument\n mov %rdi, %rax\n xor %edi, %edi\n push %rbx\n pop %rbx\n ret\n"
    "function loops_back\n test %rdi, %rdi\n1: jz 2f\n dec %rdi\n jmp 1b\n2: ret\n"
    "function makes_room\n endbr64\n sub $8, %rsp\n function makes_room_push\n push %rbx\n ud2\n"
    "function sets_frame\n xor %ebp, %ebp\n function sets_frame_push\n push %rbx\n ud2\n"
    "function three_ways\n jz moves_argument\n js 1f\n jmp memset@PLT\n1: jmp *%rax\n");

static uint64_t address_of(const struct image *image, const char *name)
{
    function_vec functions = {0};
    uint64_t address = 0;
    elf_list_functions(image->elf, &functions);
    VEC_EACH (function, &functions)
        address = strcmp(function->name, name) == 0 ? function->address : address;
    VEC_FREE(&functions);
    assert_int_not_equal(address, 0);
    return address;
}

TEST(a_probe_moves_only_where_that_is_safe)
{
    /* The function, and the places if it were free and if it were malloc. */
    static const char *const cases[][3] = {{"with_endbr", "with_endbr_push", "with_endbr_push"},
                                           {"moves_argument", "moves_argument", "moves_argument"},
                                           {"loops_back", "loops_back", "loops_back"},
                                           {"makes_room", "makes_room_push", "makes_room"},
                                           {"sets_frame", "sets_frame_push", "sets_frame"}};
    struct image_cache cache = {0};
    struct image *self = image_open_path(&cache, "/proc/self/exe");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t entry = address_of(self, cases[i][0]);
        assert_int_equal(flow_find_cheap_place(self, entry, SHAPE_OF_FREE, true),
                         address_of(self, cases[i][1]));
        assert_int_equal(flow_find_cheap_place(self, entry, SHAPE_OF_MALLOC, false),
                         address_of(self, cases[i][2]));
    }

    exit_vec exits = flow_find_exits(self, address_of(self, "three_ways"), &(struct id_map){0});
    assert_int_equal(exits.count, 3);
    assert_int_equal(exits.at[0].manner, MANNER_PASSES_BLOCK);
    assert_int_equal(exits.at[1].address, address_of(self, "loops_back") - 1);
    assert_int_equal(exits.at[2].manner, MANNER_VANISHES);
    VEC_FREE(&exits);
    image_drop(self);
    VEC_FREE(&cache.images);
}

static struct range code_of(const struct image *image, const char *name)
{
    uint64_t start = address_of(image, name);
    struct range code = {0};
    for (size_t i = 0; i < image->allocator->count; i++)
        if (image->allocator->entries[i].code.start == start)
            code = image->allocator->entries[i].code;
    assert_false(range_is_empty(code));
    return code;
}

/* `*last` becomes the address of one of them. */
static size_t find_probes(const probe_plan *plan, const struct image *image, enum probe_role role,
                          const char *name, uint64_t *last)
{
    struct range code = code_of(image, name);
    size_t count = 0;
    VEC_EACH (probe, plan) {
        uint64_t address = 0;
        if (probe->role == role && image_address_of(image, probe->offset, &address) &&
            range_holds(code, address)) {
            *last = address;
            count++;
        }
    }
    return count;
}

static size_t count_probes(const probe_plan *plan, const struct image *image, enum probe_role role,
                           const char *name)
{
    return find_probes(plan, image, role, name, &(uint64_t){0});
}

/* By objdump's reading. Fails unless the way there is straight, and leaves the argument alone. */
static bool is_on_emulated_instruction(const struct image *image, const char *name, uint64_t place)
{
    char *command = must_format("objdump -d --no-show-raw-insn --start-address=%lu "
                                "--stop-address=%lu %s | grep -P '^ +\\w+:\\t'",
                                address_of(image, name), place + 16, image->path);
    FILE *listing = popen(command, "r");
    char line[256];
    while (fgets(line, sizeof(line), listing) && strtoul(line, NULL, 16) != place)
        assert_int_not_equal(
            fnmatch("*@(\tj|\tcall|\tret|\t!(cmp*|test*) *,%[re]di[ \n])*", line, FNM_EXTMATCH), 0);
    assert_int_equal(strtoul(line, NULL, 16), place);
    pclose(listing);
    free(command);
    return fnmatch("*\t@(push +( )%|j+([a-z])+( )[0-9a-f])*", line, FNM_EXTMATCH) == 0;
}

TEST(malloc_and_free_are_probed_on_emulated_instructions_in_each_allocator)
{
    static const char *const paths[] = {
        LIBRARIES "libc.so.6", "/lib/ld-musl-x86_64.so.1", LIBRARIES "libjemalloc.so.2",
        LIBRARIES "libtcmalloc_minimal.so.4", LIBRARIES "libmimalloc.so.2"};
    struct image_cache cache = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct image *image = image_open_path(&cache, paths[i]);
        probe_plan plan = {0};
        uint64_t entry = 0;
        uint64_t place = 0;
        assert_non_null(allocator_of(image, &(pool_function_vec){0}));
        allocator_plan(image, true, &plan);
        assert_int_equal(find_probes(&plan, image, PROBE_FREE, "free", &place), 1);
        assert_true(is_on_emulated_instruction(image, "free", place));
        assert_int_equal(find_probes(&plan, image, PROBE_ALLOCATE, "malloc", &entry), 1);
        assert_int_equal(find_probes(&plan, image, PROBE_RETURN, "malloc", &place), 1);
        assert_int_equal(place, entry);
        if (strstr(paths[i], "mimalloc")) /* it moves its argument first */
            assert_int_equal(entry, address_of(image, "malloc"));
        else
            assert_true(is_on_emulated_instruction(image, "malloc", entry));
        VEC_FREE(&plan);
        image_drop(image);
    }
    VEC_FREE(&cache.images);
}

TEST(new_never_gets_a_return_probe_and_aliases_get_one_probe)
{
    static const char *const paths[] = {LIBRARIES "libjemalloc.so.2",
                                        LIBRARIES "libtcmalloc_minimal.so.4",
                                        LIBRARIES "libmimalloc.so.2"};
    struct image_cache cache = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct image *image = image_open_path(&cache, paths[i]);
        probe_plan plan = {0};
        assert_non_null(allocator_of(image, &(pool_function_vec){0}));
        allocator_plan(image, true, &plan);
        assert_int_equal(count_probes(&plan, image, PROBE_RETURN, "malloc"), 1);
        assert_int_equal(count_probes(&plan, image, PROBE_ALLOCATE, "_Znwm"), 1);
        assert_int_equal(count_probes(&plan, image, PROBE_RETURN, "_Znwm"), 0);
        assert_int_equal(count_probes(&plan, image, PROBE_RETURN, "_ZnamSt11align_val_t"), 0);
        VEC_FREE(&plan);
        image_drop(image);
    }
    struct image *wrapper = image_open_path(&cache, LIBRARIES "libstdc++.so.6");
    assert_null(allocator_of(wrapper, &(pool_function_vec){0}));
    image_drop(wrapper);
    VEC_FREE(&cache.images);
}

TEST(prefixed_names_are_known_and_look_alikes_are_not)
{
    static const char *const known[] = {"je_malloc", "_rjem_sdallocx", "tc_delete_sized_aligned",
                                        "mi_heap_rezalloc_aligned_at", "free_aligned_sized"};
    static const char *const unknown[] = {"malloc_usable_size", "xmalloc",       "freeaddrinfo",
                                          "je_nallocx",         "_ZnwmPv",       "mi_heap_new",
                                          "tc_set_new_mode",    "mi_malloc_size"};
    struct heap_function function;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        assert_true(heap_function_by_name(known[i], &function));
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        assert_false(heap_function_by_name(unknown[i], &function));
}

SUITE(allocators, CASE(malloc_and_free_are_probed_on_emulated_instructions_in_each_allocator),
      CASE(a_probe_moves_only_where_that_is_safe),
      CASE(new_never_gets_a_return_probe_and_aliases_get_one_probe),
      CASE(prefixed_names_are_known_and_look_alikes_are_not))
