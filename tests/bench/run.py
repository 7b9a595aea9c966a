"""Runs every benchmark, and prints each figure beside its target. Fails if one is missed."""

import subprocess
import sys


def collector(blocks):
    runs = [subprocess.check_output(["build/bench/collector", str(blocks)], text=True).split() for _ in range(3)]
    return max(float(run[0]) for run in runs), float(runs[0][1])


def guest_figures():
    output = subprocess.run(["tests/guest/run", "-i", "-t", "1800", "python3 tests/bench/in_guest.py"],
                            stdout=subprocess.PIPE, text=True)
    if output.returncode:
        sys.exit(output.stdout)
    return {name: float(value) for name, value in map(str.split, output.stdout.splitlines())}


def main():
    rate, block_bytes = collector(1_000_000)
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


main()
