/* Scenes for the sampling library. With no argument, two call sites hold 900 and 100 MB in blocks
 * of very different sizes, and then free it all. */
#include "ledger.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>

#define LARGE 300000
#define SMALL 400
#define CHILDREN 8

static void *large[900000000 / LARGE];
static void *small[100000000 / SMALL];
static void *early;

static void before_any_constructor(void)
{
    free(early = realloc(calloc(10, 10), 1000));
}

__attribute__((used, section(".preinit_array"))) static void (*const preinit)(void) =
    before_any_constructor;

static OWN_FRAME void hoard_large(void)
{
    for (size_t i = 0; i < sizeof(large) / sizeof(*large); i++)
        REQUIRE(large[i] = malloc(LARGE));
}

static OWN_FRAME void hoard_small(void)
{
    for (size_t i = 0; i < sizeof(small) / sizeof(*small); i++)
        REQUIRE(small[i] = i % 2 ? malloc(SMALL) : realloc(NULL, SMALL));
}

static void hoard_and_free(void)
{
    pause_at("ready");
    hoard_large();
    hoard_small();
    pause_at("holding");
    for (size_t i = 0; i < sizeof(large) / sizeof(*large); i++)
        free(large[i]);
    for (size_t i = 0; i < sizeof(small) / sizeof(*small); i++)
        free(small[i]);
    pause_at("freed");
}

/* The children all do the same, and each frees a block of its parent's. */
static void fork_alike(void)
{
    pause_at("ready");
    void *inherited = malloc(64 * MIB);
    for (int i = 0; i < CHILDREN; i++) {
        int status;
        if (fork() == 0) {
            free(inherited);
            leak_blocks(10000, 1000);
            _exit(EXIT_SUCCESS);
        }
        REQUIRE(wait(&status) > 0 && status == 0);
    }
    pause_at("forked");
}

/* As in Python: C++ comes with a plugin, where the next definition of a symbol is not sought. */
static void use_plugins_operators(void)
{
    REQUIRE(dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL));
    void *(*try_new)(size_t, void *) = dlsym(RTLD_DEFAULT, "_ZnwmRKSt9nothrow_t");
    void (*delete)(void *) = dlsym(RTLD_DEFAULT, "_ZdlPv");
    REQUIRE(!try_new(SIZE_MAX / 4, NULL));
    pause_at("ready");
    delete (try_new(5000, NULL));
    REQUIRE(try_new(7000, NULL));
    show(&(struct ledger){7000, 1, 2, 1, 7000});
}

int main(int argc, char **argv)
{
    REQUIRE(early);
    if (argc < 2)
        hoard_and_free();
    else if (strcmp(argv[1], "fork") == 0)
        fork_alike();
    else if (strcmp(argv[1], "plugin") == 0)
        use_plugins_operators();
    else
        say("%zu %d", mallinfo2().uordblks, !dlerror());
    return 0;
}
