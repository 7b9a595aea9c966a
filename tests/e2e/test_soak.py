"""Half an hour of --all on a busy host. SOAK_SECONDS in the environment sets another length."""

import os
import statistics
import subprocess
import tempfile

from harness import MIB, Tracker, equal, long, pick, program, seconds_of, start, status_bytes

SECONDS = int(os.environ.get("SOAK_SECONDS", 1800))
LEAKED_BLOCKS, LEAKED_SIZE = 7, 1234


def start_load(folder):
    socket = f"{folder}/redis"
    redis = subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""],
                             stdout=subprocess.PIPE, text=True)
    while "ready to accept" not in redis.stdout.readline().lower():
        assert redis.poll() is None
    loops = [f"redis-benchmark -s {socket} -q -c 4 -n 20000 -r 50000 -d 200 -t set,get,lpush,lpop >/dev/null"
             f" && redis-cli -s {socket} flushall >/dev/null",
             f"gcc -D_GNU_SOURCE -O1 -pthread -o {folder}/compiled tests/programs/threads.c"]
    return [redis] + [subprocess.Popen(["sh", "-c", f"while {loop}; do :; done"]) for loop in loops]


@long
def test_tracker_stays_flat_and_the_leaker_exact():
    leaker = start(program("puppet"), "leaker")
    tracker = Tracker("--all", interval="2")
    first = row = tracker.await_row(leaker.pid, heap_coverage="since-attach")
    load = start_load(tempfile.mkdtemp())
    memory, descriptors = [], []
    while seconds_of(row) - seconds_of(first) < SECONDS:
        leaker.ask(f"leak {LEAKED_BLOCKS} {LEAKED_SIZE}")
        row = tracker.fresh_row(leaker.pid)
        memory.append(status_bytes(tracker.pid, "RssAnon"))
        descriptors.append(len(os.listdir(f"/proc/{tracker.pid}/fd")))
        blocks = LEAKED_BLOCKS * len(memory)
        equal(pick(row, "malloc_blocks", "malloc_bytes", "heap_coverage", "lost_records_total"),
              (blocks, blocks * LEAKED_SIZE, "since-attach", 0))
    equal([each.poll() for each in load], [None] * len(load))
    rows = tracker.stop().rows()

    # Both come and go with the compilers, so quarters are compared by their medians.
    memory, descriptors = ([int(statistics.median(each[len(each) * n // 4:len(each) * (n + 1) // 4])) for n in range(4)]
                           for each in (memory, descriptors))
    compilers = {row["pid"] for row in rows if row["comm"] == "cc1"}
    print(f"by quarter: anonymous memory {memory}, descriptors {descriptors}; {blocks} blocks leaked;",
          f"{len({row['pid'] for row in rows})} processes, {len(compilers)} of them cc1;",
          tracker.statistics, flush=True)
    assert len(compilers) > SECONDS / 120
    assert len({row["resident_bytes"] for row in rows if row["comm"] == "redis-server"}) > SECONDS / 120
    equal(pick(tracker.statistics, "lost_records", "broken_invariants", "skipped_reports"), (0, 0, 0))
    assert memory[-1] <= max(memory[:2]) + MIB and descriptors[-1] <= max(descriptors[:2]) + 30
