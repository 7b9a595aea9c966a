"""The tools that are compared. Each proves, from its own results, that it really watched the program."""

import contextlib
import ctypes
import glob
import io
import os
import re
import runpy
import sys
import tempfile
import time
from unittest import mock

from harness import Tracker, equal, only, start
from workloads import JEMALLOC, LIBC, Loops, LoopsWithFramePointers, cpu_time

LIBRARY = os.path.abspath("build/libnmt-sample.so")
MANY_TURNS = 100_000  # so that a tool that samples takes some samples


class Unprobed:
    prefix = ()
    loops = Loops
    malloc_turns = MANY_TURNS

    def suits(self, workload):
        return True

    def attach(self, workload):
        pass

    def collector_time(self, workload):
        """Waits until the tool has caught up: its processes then take no more time."""
        spent = None
        for _ in range(100):  # some never quite rest
            if spent == (spent := sum(map(cpu_time, workload.helpers))):
                break
            time.sleep(0.05)
        return spent

    def prove(self, workload):
        workload.finish()


class Floor(Unprobed):
    malloc_turns = Loops.malloc_turns

    def attach(self, workload):
        self.probes = start("build/bench/floor", str(workload.pid), workload.allocator)

    def prove(self, workload):
        equal(self.probes.ask(), "counting")
        workload.cost(workload.cases[0])
        runs = int(self.probes.ask())
        assert runs == 3 * workload.turns(workload.cases[0]) if workload.pairs else runs > 1000, runs
        self.probes.finish()
        workload.finish()


class Nmt(Unprobed):
    coverage = "since-attach"

    def __init__(self, *options, malloc_turns=Loops.malloc_turns):
        self.options, self.malloc_turns = options, malloc_turns

    def attach(self, workload):
        self.tracker = Tracker("-p", workload.pid, *self.options, interval="1h")

    def collector_time(self, workload):
        self.tracker.wait_until_idle()
        return cpu_time(self.tracker.pid)

    def prove(self, workload):
        row = only(self.tracker.stop().rows())
        equal((row["heap_coverage"], row["lost_records_total"]), (self.coverage, 0))
        self.check(workload, row)
        workload.finish()

    def check(self, workload, row):
        if workload.pairs:
            equal((row["allocs_total"], row["frees_total"]), (workload.pairs, workload.pairs))
        assert row["allocs_total"] > 1000, row


class NmtForMappings(Nmt):
    coverage = "off"

    def check(self, workload, row):
        assert self.tracker.statistics["records"] >= (9 * workload.turns("mmap") if workload.pairs else 1)


class SleepingLibrary(Unprobed):
    prefix = ("env", f"LD_PRELOAD={LIBRARY}")

    def attach(self, workload):
        assert LIBRARY in open(f"/proc/{workload.pid}/maps").read()


class Library(Nmt):
    prefix = SleepingLibrary.prefix
    coverage = "sampled"

    def check(self, workload, row):
        """The loops give some 150 samples. The other programs may give none, unless they go on."""
        assert workload.pairs / 2 <= row["allocs_total"] and row["allocs_total"], row

    def prove(self, workload):
        for _ in range(0 if workload.pairs else 10):
            workload.work()
        super().prove(workload)


class Memleak(Unprobed):
    """Runs Debian's script as it is, up to its first sleep. Its program is compiled only once."""

    SCRIPT = "/usr/sbin/memleak-bpfcc"
    loops = LoopsWithFramePointers
    malloc_turns = Loops.malloc_turns

    def __init__(self):
        self.bpf = None

    def suits(self, workload):
        return workload.allocator == LIBC  # it insists on probing mmap in the allocator's file

    def attach(self, workload):
        import bcc

        def compile_once(text):
            if self.bpf is None:
                self.bpf = bcc.BPF(text=text)
            return self.bpf

        with mock.patch.dict(sys.modules, bcc=mock.Mock(BPF=compile_once)), \
                mock.patch("time.sleep", side_effect=InterruptedError), \
                mock.patch.object(sys, "argv", [self.SCRIPT, "-p", str(workload.pid)]), \
                contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(InterruptedError):
            runpy.run_path(self.SCRIPT)

    def prove(self, workload):
        if workload.pairs:
            workload.tell("leak 16 777\n")
            workload.process.stdout.readline()
            leak = next(block for block in self.bpf["allocs"].values() if block.size == 777)
            assert len(list(self.bpf["stack_traces"].walk(leak.stack_id))) >= 14  # libc's have no frame pointers
        assert len(self.bpf["combined_allocs"])
        self.bpf["combined_allocs"].clear()
        for event in list(self.bpf.uprobe_fds):
            self.bpf.detach_uprobe_event(event)
        workload.finish()


class Heaptrack(Unprobed):
    malloc_turns = Loops.malloc_turns

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.prefix = ("heaptrack", "-o", f"{self.folder.name}/%p")

    def prove(self, workload):
        said = workload.finish()
        assert int(re.search(r"\sallocations:\s+(\d+)", said)[1]) > max(workload.pairs, 1000), said


class Jemalloc(SleepingLibrary):
    prefix = ("env", f"LD_PRELOAD={JEMALLOC}")

    def attach(self, workload):
        assert "libjemalloc" in open(f"/proc/{workload.pid}/maps").read()


class JemallocProfiler(Jemalloc):
    """It samples every 512 KiB too."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.prefix += (f"MALLOC_CONF=prof:true,prof_accum:true,prof_final:true,prof_prefix:{self.folder.name}/p",)

    def prove(self, workload):
        workload.finish()
        with open(glob.glob(f"{self.folder.name}/p.{workload.pid}.*")[0]) as profile:
            assert re.match(r"heap_v2/524288\s+t\*: \d+: \d+ \[[1-9]", profile.read())


def count_traps(pid, work):
    """Breakpoints and single steps end in one function of the kernel. From 6.11, returns have their own."""
    libc = ctypes.CDLL(None)
    with open("/sys/bus/event_source/devices/kprobe/type") as source:
        kind = int(source.read())
    counters = []
    for name in map(ctypes.create_string_buffer, (b"uprobe_notify_resume", b"__x64_sys_uretprobe")):
        attributes = (ctypes.c_uint64 * 16)(kind | 128 << 32, 0, 0, 0, 0, 0, 0, ctypes.addressof(name))
        counters.append(libc.syscall(298, attributes, pid, -1, -1, ctypes.c_ulong(0)))  # perf_event_open
    assert counters[0] >= 0
    work()
    with contextlib.ExitStack() as files:
        return sum(int.from_bytes(files.enter_context(open(fd, "rb", 0)).read(8), "little")
                   for fd in counters if fd >= 0)


TOOLS = {
    "unprobed": Unprobed,
    "floor": Floor,
    "vm": lambda: NmtForMappings("--level", "vm", malloc_turns=MANY_TURNS),
    "summary": lambda: Nmt("--level", "summary"),
    "detail": Nmt,
    "sample": lambda: Nmt("--sample", "512K", malloc_turns=8192),
    "asleep": SleepingLibrary,
    "library": lambda: Library(malloc_turns=MANY_TURNS),
    "memleak": Memleak,
    "heaptrack": Heaptrack,
    "jemalloc": Jemalloc,
    "jemalloc-prof": JemallocProfiler,
}
