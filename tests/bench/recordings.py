"""The size of recordings and the speed of replay. Run alone, it prints its figures."""

import csv
import os
import subprocess
import tempfile

BLOCKS = 1_000_000
QUERY = ("create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 4000) "
         "select i, hex(randomblob(abs(random()) % 200)) x from n; create index k on t(x); "
         "select count(distinct upper(x)) from t")


def report(path):
    """The last row, the CPU seconds, and the peak of resident bytes."""
    with subprocess.Popen(["build/nmt-bpf", "report", path], stdout=subprocess.PIPE, text=True) as reader:
        row = list(csv.DictReader(reader.stdout))[-1]
        usage = os.wait4(reader.pid, 0)[2]
    return row, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def replay(steps):
    """Records a second, and the peak of resident bytes."""
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run(["build/bench/replay", str(BLOCKS), str(steps)], stdout=file, check=True)
        row, seconds, resident = min((report(file.name) for _ in range(3)), key=lambda result: result[1])
    assert (int(row["malloc_blocks"]), int(row["frees_total"])) == (BLOCKS, steps), row
    return (BLOCKS + 2 * steps) / seconds, resident


def bytes_a_record():
    """Of sqlite3 at level detail, with all else that the file holds."""
    with tempfile.TemporaryDirectory(dir="build") as folder:
        path = f"{os.path.relpath(folder)}/sqlite3.nmt"
        subprocess.run(["tests/guest/run", f"build/nmt-bpf --record {path} -- sqlite3 :memory: '{QUERY}'"],
                       check=True, capture_output=True)
        row = report(path)[0]
        assert row["heap_coverage"] == "exact", row
        return os.path.getsize(path) / (int(row["allocs_total"]) + int(row["frees_total"]))


def figures():
    """Each as its label, value, relation and limit."""
    rate, resident = replay(2 * BLOCKS)
    yield "recording of sqlite3, bytes a heap record", bytes_a_record(), "at most", 8
    yield "replay, million records a second", rate / 1e6, "at least", 3
    yield "replay's memory, 5 times as long / short", replay(12 * BLOCKS)[1] / resident, "at most", 1.1


if __name__ == "__main__":
    for figure in figures():
        print("{:<44}{:8.2f}   {} {}".format(*figure))
