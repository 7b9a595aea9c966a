#include "unit.h"

extern const suite first_suite[] __asm__("__start_suites");
extern const suite end_of_suites[] __asm__("__stop_suites");

/* main [PATTERN]: the tests whose names match. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = 0;
    for (const suite *run = first_suite; run < end_of_suites; run++)
        failures += (*run)();
    return failures != 0;
}
