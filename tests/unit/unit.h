/* Each file lists its tests with SUITE, and main.c runs them all. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE cmocka_unit_test

/* The linker gathers the suites in one section. */
typedef int (*suite)(void);

#define SUITE(name, ...)                                                                           \
    static int run_suite(void)                                                                     \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests_name(#name, tests, NULL, NULL);                              \
    }                                                                                              \
    __attribute__((used, section("suites"))) static const suite listed_suite = run_suite;

static inline uint64_t below(uint64_t *random, uint64_t bound)
{
    *random = *random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*random >> 33) % bound;
}
