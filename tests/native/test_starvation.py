"""Fails the allocations of the commands that need no BPF, from one call path at a time. Each run must
give the right answer, or say that memory ran out."""

import itertools
import os
import re
import subprocess

ODDBALL = "build/programs/oddball"


def run(arguments, path):
    environment = {**os.environ, "LD_PRELOAD": "build/programs/starve.so", "STARVE": str(path)}
    result = subprocess.run(["build/nmt-bpf", *arguments], env=environment, capture_output=True, timeout=240)
    result.stdout = re.sub(rb"\d{4}-\d\d-\d\dT[\d:.]+Z", b"", result.stdout)
    return result


def check_every_path(*arguments):
    right = run(arguments, 0)
    assert right.returncode == 0, right
    for path in itertools.count(1):
        result = run(arguments, path)
        is_told = result.returncode == 1 and re.search(b"out of memory|Cannot allocate memory", result.stderr)
        assert is_told or (result.returncode, result.stdout) == (0, right.stdout), (arguments, path, result.stderr)
        if b"starved" not in result.stderr:
            assert path > 10
            return


def test_heap_state_when_allocations_fail():
    with subprocess.Popen(ODDBALL, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as target:
        target.stdin.write(b"blocks 20000\nthreads 2\n")
        assert [target.stdout.readline() for _ in range(3)] == [b"ready\n", b"ok\n", b"ok\n"]
        for form in "text", "json", "html":
            check_every_path("heap", "-p", str(target.pid), "--show", "all", "--format", form)
