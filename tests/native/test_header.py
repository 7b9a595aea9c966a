"""nmt.h, as users' compilers meet it."""

import pathlib
import subprocess
import tempfile

CALLS = """#include <nmt.h>
#include <nmt.h>
int NAME(void);
int NAME(void)
{
    static char pool;
    nmt_tag_range(&pool, 1, "a");
    nmt_push_tag("b");
    nmt_pop_tag();
    nmt_arena_size(&pool, "c", 2);
    nmt_counter("d", -3);
    return nmt_is_tracked();
}
"""


def probes_of(command):
    """Builds two files that both use the header into one, and runs it if it is a program."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("main", "other"):
            pathlib.Path(folder, f"{name}.c").write_text(CALLS.replace("NAME", name))
        subprocess.run([*command.split(), "-Iinclude", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror",
                        f"{folder}/main.c", f"{folder}/other.c", "-o", f"{folder}/out"], check=True)
        if "-shared" not in command:
            subprocess.run([f"{folder}/out"], check=True)
        subprocess.run(["strip", f"{folder}/out"], check=True)
        return subprocess.check_output(["readelf", "--notes", f"{folder}/out"], text=True).count("Name: annotate")


def test_each_build_has_one_probe():
    for command in ["gcc -O0 -std=c89", "gcc -O2 -flto -ffunction-sections -Wl,--gc-sections", "gcc -O2 -masm=intel",
                    "gcc -O2 -shared -fPIC", "gcc -static -no-pie", "g++ -std=c++98", "clang -O2 -std=c11",
                    "clang++ -x c++ -O2 -std=c++20"]:
        assert probes_of(command) == 1, command
    assert probes_of("gcc -DNMT_DISABLE -std=c89") == 0
