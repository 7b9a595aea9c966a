"""peers.py [own-kernel] [no-memleak] [TOOL|WORKLOAD...]: measures each tool on each workload, in lines of JSON.

Under `tests/guest/run -i`, a nanosecond is an instruction.
"""

import json
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../e2e"))
from tools import TOOLS, count_traps  # noqa: E402
from workloads import Loops, Python, Redis, Sqlite  # noqa: E402


def measure(tool, workload, case, rounds):
    """The first round warms up, and counts the traps: counting them costs time."""
    turns = workload.turns(case)
    traps = count_traps(workload.pid, lambda: workload.cost(case))
    before = tool.collector_time(workload)
    costs = [workload.cost(case) for _ in range(rounds)]
    spent = tool.collector_time(workload) - before
    return {"cost": sorted(costs)[rounds // 2], "traps": traps / turns, "collector": spent / rounds / turns}


def measure_bystander():
    bystander = Loops(scale=20)
    cost = min(bystander.cost("getppid 4") for _ in range(3))
    bystander.finish()
    return {"cost": cost, "traps": 0, "collector": 0}


def compare(name, tool, kind, scale, rounds):
    def show(case, figures):
        print(json.dumps({"tool": name, "case": case, **figures}), flush=True)

    workload = kind(tool.prefix, scale)
    workload.malloc_turns = tool.malloc_turns
    tool.attach(workload)
    for case in workload.cases:
        show(case, measure(tool, workload, case, rounds))
    if kind is tool.loops:
        show("bystander", measure_bystander())
    tool.prove(workload)


def main():
    words = set(sys.argv[1:])
    own_kernel = "own-kernel" in words
    if not own_kernel and not os.path.exists("/run/job/command"):
        sys.exit("This loads BPF programs: run it through `make bench`.")
    kinds = {kind.name for kind in (Loops, Sqlite, Python, Redis)}
    unknown = words - kinds - {*TOOLS, "own-kernel", "no-memleak"}
    if unknown:
        sys.exit(f"Not known: {', '.join(unknown)}. The tools and workloads are {', '.join([*TOOLS, *sorted(kinds)])}.")
    usual = [name for name in TOOLS if name != "memleak" or "no-memleak" not in words]
    for name in [name for name in TOOLS if name in words] or usual:
        tool = TOOLS[name]()
        for kind in tool.loops, Sqlite, Python, Redis:
            if kind.name in (words & kinds or kinds) and tool.suits(kind):
                compare(name, tool, kind, *((5, 9) if own_kernel else (1, 3)))


main()
