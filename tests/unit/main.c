#include "unit.h"

int main(void)
{
    int failures = 0;
#define RUN_SUITE(name) failures += run_##name##_tests();
    EACH_SUITE(RUN_SUITE)
    return failures != 0;
}
