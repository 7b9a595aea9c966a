/* Each file lists its tests with SUITE, and main.c runs them all. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE cmocka_unit_test

#define SUITE(name, ...)                                                                           \
    int run_##name##_tests(void)                                                                   \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests_name(#name, tests, NULL, NULL);                              \
    }

#define EACH_SUITE(X)                                                                              \
    X(regions)                                                                                     \
    X(replay) X(heap) X(leaks) X(causes) X(options) X(formats) X(proc) X(symbols) X(allocators)

#define DECLARE_SUITE(name) int run_##name##_tests(void);
EACH_SUITE(DECLARE_SUITE)

static inline uint64_t below(uint64_t *random, uint64_t bound)
{
    *random = *random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*random >> 33) % bound;
}
