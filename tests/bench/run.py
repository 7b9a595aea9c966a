"""Runs every benchmark, and prints each figure beside its target. Fails if one is missed."""

import ctypes
import json
import resource
import subprocess
import sys
import tempfile
import time


def collector(blocks):
    runs = [subprocess.check_output(["build/bench/collector", str(blocks)], text=True).split() for _ in range(3)]
    return max(float(run[0]) for run in runs), float(runs[0][1])


def shaped(*scene):
    target = subprocess.Popen(["build/programs/heaps", *map(str, scene)], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, bufsize=0)
    target.stdin.write(b"\n")
    target.stdout.readline()
    target.stdout.readline()
    return target


def time_heap_state(target):
    """Returns CPU seconds, peak resident bytes and the result, of the quickest of several runs."""
    runs = []
    for _ in range(5):
        with tempfile.NamedTemporaryFile("r") as peak:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            state = subprocess.check_output(["/usr/bin/time", "-f", "%M", "-o", peak.name, "build/nmt-bpf", "heap",
                                             "-p", str(target.pid), "--format", "json", "--show", "all"])
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            runs.append((seconds, int(peak.read()) * 1024, state))
    seconds, resident, state = min(runs)
    return seconds, resident, json.loads(state)


def time_plain_read(pid, start, size):
    piece = ctypes.create_string_buffer(256 << 10)
    ours = (ctypes.c_size_t * 2)(ctypes.addressof(piece), len(piece))
    read = ctypes.CDLL(None).process_vm_readv
    began = time.process_time()
    for address in range(start, start + size - len(piece), len(piece)):
        assert read(pid, ours, 1, (ctypes.c_size_t * 2)(address, len(piece)), 1, 0) == len(piece)
    return time.process_time() - began


def heap_walk():
    """Returns the time of a walk of 1 GB over that of reading it, and the walk's memory."""
    with shaped("survivors", 10_000_000, 100) as target:
        seconds, resident, state = time_heap_state(target)
        assert state["used_blocks"] > 10_000_000 and state["used_bytes"] > 1 << 30
        start = int(state["heaps"][0]["start"], 16)
        return seconds / min(time_plain_read(target.pid, start, state["committed_bytes"]) for _ in range(3)), resident


def vast_reservation():
    with shaped("touch", 1000, 0) as small, shaped("touch", 1000, 1) as vast:
        return time_heap_state(vast)[0] / time_heap_state(small)[0]


def guest_figures():
    output = subprocess.run(["tests/guest/run", "-i", "-t", "1800", "python3 tests/bench/in_guest.py"],
                            stdout=subprocess.PIPE, text=True)
    if output.returncode:
        sys.exit(output.stdout)
    return {name: float(value) for name, value in map(str.split, output.stdout.splitlines())}


def main():
    rate, block_bytes = collector(1_000_000)
    walk_ratio, walk_resident = heap_walk()
    vast_ratio = vast_reservation()
    guest = guest_figures()
    print(f"{'A malloc/free pair, in guest instructions':<44}{'target':>8}{'collector':>11}")
    for name, label in [("unprobed", "unprobed"), ("floor", "empty probes"), ("summary", "summary"),
                        ("detail", "detail, 16 frames"), ("sampled", "detail --sample 512K"),
                        ("summary_64", "summary, last of 64 targets")]:
        print(f"  {label:<42}{guest[name]:8.0f}{guest.get(name + '_collector', 0):11.0f}")
    print()
    missed = 0
    for label, value, relation, limit in [
        ("collector, million records a second", rate / 1e6, "at least", 5),
        ("collector, bytes a live block", block_bytes, "at most", 64),
        ("heap walk of 1 GB / reading it", walk_ratio, "at most", 5),
        ("heap walk, peak resident MB", walk_resident / 1e6, "at most", 100),
        ("1 TB reservation / small one, with noise", vast_ratio, "at most", 1.2),
        ("summary / empty probes", guest["summary"] / guest["floor"], "at most", 1.3),
        ("detail / summary", guest["detail"] / guest["summary"], "at most", 1.6),
        ("detail --sample 512K / summary", guest["sampled"] / guest["summary"], "at most", 1.1),
        ("64 targets / 1 target", guest["summary_64"] / guest["summary"], "at most", 1.4),
        ("records lost while loading node", guest["lost_while_loading"], "at most", 0),
        ("500 idle, million instructions a second", guest["idle_instructions"] / 1e6, "at most", 10),
        ("500 idle, peak resident MB", guest["idle_resident"] / 1e6, "at most", 100),
    ]:
        met = value >= limit if relation == "at least" else value <= limit
        missed += not met
        print(f"{label:<44}{value:8.2f}   {relation} {limit}{'' if met else '   MISSED'}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
