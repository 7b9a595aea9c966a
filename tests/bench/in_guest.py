"""The benchmarks that need a kernel. Under `tests/guest/run -i`, a nanosecond is an instruction.

Each prints "NAME VALUE", after proving from the tool's own counts that it saw every call.
"""

import glob
import os
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../e2e"))
from harness import Tracker, equal, only, program, start, status_bytes  # noqa: E402

PAIRS = 5000
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


def show(name, value):
    print(name, value, flush=True)


def cpu_time(pid):
    return sum(int(open(path).read().split()[0]) for path in glob.glob(f"/proc/{pid}/task/*/schedstat"))


def time_pair(target):
    return float(target.ask().split()[0])


def bench_floor():
    target = start("build/bench/pairs")
    show("unprobed", time_pair(target))
    floor = start("build/bench/floor", str(target.pid), LIBC)
    show("floor", min(time_pair(target) for _ in range(3)))
    equal(floor.ask(), "counting")
    time_pair(target)
    equal(int(floor.ask()), 3 * PAIRS)
    floor.finish()


def bench_level(name, *options, others=()):
    """The target is attached first, which puts it last in the kernel's list of events."""
    target = start("build/bench/pairs", "16")
    pids = ",".join(str(each.pid) for each in (target, *others))
    tracker = Tracker("-p", pids, *options, interval="1h")
    costs = []
    for _ in range(4):
        before = cpu_time(tracker.pid)
        costs.append(time_pair(target))
        tracker.wait_until_idle()
    show(name, min(costs))
    show(name + "_collector", (cpu_time(tracker.pid) - before) / PAIRS)
    row = only(tracker.stop().rows(), pid=target.pid)
    equal((row["allocs_total"], row["frees_total"], row["lost_records_total"]), (4 * PAIRS, 4 * PAIRS, 0))


def bench_many_targets():
    others = [start(program("puppet")) for _ in range(63)]
    bench_level("summary_64", "--level", "summary", others=others)
    for other in others:
        other.finish()


def bench_large_binary():
    """node's tables are loaded while a target sends several times what the ring holds."""
    busy = start(program("puppet"))
    node = start("node", "-e", "console.log('ready'); process.stdin.on('data', () => Buffer.alloc(1 << 24))")
    tracker = Tracker("-p", f"{busy.pid},{node.pid}", "--by", "site", "--ring-size", "4M", interval="0.1")
    busy.tell("spike 100000 32")
    node.tell()
    busy.hear()
    assert any(row["module"] == "node" or "libnode" in row["module"] for row in tracker.fresh_rows())
    assert tracker.stop().statistics["records"] + tracker.statistics["lost_records"] > 200000
    show("lost_while_loading", tracker.statistics["lost_records"])
    node.finish()


def bench_idle_host():
    parent = start(program("puppet"))
    parent.ask("idle 500")
    tracker = Tracker("--all", interval="5")
    tracker.fresh_rows()
    began, before = time.monotonic(), cpu_time(tracker.pid)
    time.sleep(20)  # the span that is measured
    show("idle_instructions", (cpu_time(tracker.pid) - before) / (time.monotonic() - began))
    show("idle_resident", status_bytes(tracker.pid, "VmHWM"))
    equal(sum(row["comm"] == "idle" for row in tracker.stop().last_rows()), 500)
    parent.finish()


BENCHMARKS = {
    "floor": bench_floor,
    "summary": lambda: bench_level("summary", "--level", "summary"),
    "detail": lambda: bench_level("detail"),
    "sampled": lambda: bench_level("sampled", "--sample", "512K"),
    "targets": bench_many_targets,
    "loading": bench_large_binary,
    "idle": bench_idle_host,
}

for wanted in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[wanted]()
