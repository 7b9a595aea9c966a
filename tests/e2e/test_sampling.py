"""The sampling library under the tracker. tests/unit/preload.c has what needs no kernel."""

import math
import os
import shutil
import subprocess
import tempfile

from harness import NMT, Tracker, equal, has_breakpoints, long, nmt, only, pick, program, start, track

LIBRARY = os.path.abspath("build/libnmt-sample.so")


def preloading(*libraries, **settings):
    return {**os.environ, "LD_PRELOAD": " ".join(libraries), **settings}


def estimates(value, truth, interval=512 << 10):
    assert abs(value - truth) < 5 * math.sqrt(truth * interval), (value, truth)


def test_two_sites_are_estimated_and_then_nothing_is_live():
    tracker = Tracker("--preload", "--by", "site", "--", program("hoards"), interval="0.5")
    equal((tracker.hear(), tracker.ask()), ("ready", "holding"))
    assert not has_breakpoints(tracker.target)
    rows = [row for row in tracker.fresh_rows() if row["kind"] == "malloc"]
    estimates(only(rows, function="hoard_large")["bytes"], 900e6)
    estimates(sum(row["bytes"] for row in rows if row["function"] == "hoard_small"), 100e6)
    for row in rows:
        equal(pick(row, "accuracy", "stack_end"), ("sampled", "whole"))
        assert ";main;" in row["stack"] and row["stack"].endswith(row["function"]), row
    equal(tracker.ask(), "freed")
    equal(tracker.finish(), 0)
    equal([row for row in tracker.last_rows() if row["kind"] == "malloc" and row["bytes"]], [])


def test_attach_wakes_the_library_unless_it_is_bypassed():
    """At an interval of one byte, every block that is not tiny is sampled."""
    asleep = start(program("known"), env=preloading(LIBRARY, NMT_SAMPLE_BYTES="1"))
    bypassed = start(program("known"), env=preloading("libc.so.6", LIBRARY))
    tracker = Tracker("-p", f"{asleep.pid},{bypassed.pid}")
    for target, coverage, untracked in (asleep, "sampled", None), (bypassed, "since-attach", 0):
        ledger = target.ask().split()
        equal(pick(tracker.fresh_row(target.pid), "malloc_bytes", "heap_coverage", "untracked_frees_total"),
              (int(ledger[0]), coverage, untracked))
        equal(has_breakpoints(target.pid), target is bypassed)


def test_children_are_sampled_or_say_why_not():
    script = f"{program('hoards')} fork; env -u LD_PRELOAD {program('demo')}"
    tracker = track("--preload", "--sample", "16K", "--", "sh", "-c", script, send="\n\n")
    parent, *children = sorted((row for row in tracker.rows() if row["comm"] == "hoards"), key=lambda row: row["pid"])
    equal(len(children), 8)
    estimates(parent["malloc_bytes"], 64 << 20, 16384)
    for row in children:
        equal(row["heap_coverage"], "sampled")
        estimates(row["malloc_bytes"], 10_000_000, 16384)
    equal(pick(only(tracker.rows(), comm="demo"), "heap_coverage", "malloc_bytes"), ("off", None))


@long
def test_all_finds_the_library():
    target = start(program("hoards"), env=preloading(LIBRARY))
    tracker = Tracker("--comm", "hoards", "--max-overhead", "100", interval="0.5")
    tracker.await_row(target.pid, heap_coverage="sampled")
    equal(target.ask(), "holding")
    estimates(tracker.fresh_row(target.pid)["malloc_bytes"], 1000e6)


@long
def test_inherited_heap_probes_stay_exact_beside_the_library():
    tracker = track("--", "env", f"LD_PRELOAD={LIBRARY}", program("known"), send="\n")
    equal(pick(only(tracker.rows()), "heap_coverage", "malloc_bytes"), ("exact", int(tracker.said.split()[1])))


def test_preload_refuses_what_cannot_work():
    def refused(result, words):
        assert result.returncode == 1 and words in result.stderr and not result.stdout, result

    for name, words in [("known-glibc-static", "linked statically"), ("known-musl", "musl"),
                        ("known-jemalloc-static", "its own malloc")]:
        refused(nmt("--preload", "--", program(name)), words)
    with tempfile.TemporaryDirectory() as folder:
        def run_copy():
            return subprocess.run([f"{folder}/bin/nmt-bpf", "--preload", "--", "true"], capture_output=True, text=True,
                                  env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})

        os.makedirs(f"{folder}/bin")
        shutil.copy(NMT, f"{folder}/bin")
        refused(run_copy(), "needs libnmt-sample.so")
        os.makedirs(f"{folder}/lib/nmt-bpf")
        shutil.copy(LIBRARY, f"{folder}/lib/nmt-bpf")
        refused(run_copy(), "cannot read it")  # the folder is root's alone
