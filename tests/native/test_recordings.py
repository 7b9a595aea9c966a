"""Recordings of each format, whole and spoilt. The expected reports are those that were printed live."""

import csv
import io
import os
import pathlib
import random
import shutil
import subprocess
import tempfile

FOLDER = pathlib.Path("tests/recordings")
FIRST = FOLDER / "format-1.nmt"


def nmt(*arguments):
    return subprocess.run(["build/nmt-bpf", *map(str, arguments)], capture_output=True, text=True, timeout=60)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def report(*arguments):
    result = nmt("report", *arguments)
    assert result.returncode == 0, result.stderr
    return rows_of(result.stdout)


def test_recordings_of_each_format_give_their_live_reports():
    kept = sorted(FOLDER.glob("format-*.nmt"))
    assert kept
    for first in kept:
        live = rows_of(first.with_suffix(".csv").read_text())
        files = sorted(FOLDER.glob(f"{first.name}*"))
        replayed = [{column: row[column] for column in live[0]}
                    for file in files for row in report(file, "--by", "site", "--leaks", "--top", "12")]
        assert replayed == live, first


def test_a_checkpoint_holds_what_the_program_said():
    """tests/programs/workers.c made two rounds, with three threads in each."""
    last = sorted(FOLDER.glob("format-1.nmt.*"))[-1]
    rows = report(last, "--by", "category")
    first = min(int(row["pid"]) for row in rows)
    final = {row["category"]: row for row in rows if int(row["pid"]) == first}
    assert (final["cache"]["reserved_bytes"], final["session"]["malloc_bytes"], final["pool"]["arena_bytes"]) == (
        str(6 * 32 * 4096), str(6 * 77), str(2 << 20)), final
    assert [row["value"] for row in report(last, "--by", "counter") if int(row["pid"]) == first][-1] == "2"


def test_dump_lists_each_allocation():
    lines = [line for file in FOLDER.glob("format-1.nmt*") for line in nmt("dump", file).stdout.splitlines()]
    leaks = [line for line in lines if " alloc " in line and "size=1000 " in line and "leak_a_little < work" in line]
    assert len(leaks) == 2 * 3 * 40, len(leaks)


def check_spoilt(data, folder, answers, must_fail):
    """Each report that it gives must be what the whole file gives for that moment."""
    path = os.path.join(folder, "spoilt")
    pathlib.Path(path).write_bytes(data)
    result = nmt("report", path, "--by", "site")
    assert result.returncode in ([1] if must_fail else [0, 1]) and path in result.stderr, result
    rows = rows_of(result.stdout)
    assert rows or result.returncode == 1
    for time in {row["time"] for row in rows}:
        if time not in answers:
            answers[time] = report(FIRST, "--by", "site", "--at", time)
        assert [row for row in rows if row["time"] == time] == answers[time], (len(data), time)
    return bool(rows)


def test_a_cut_or_changed_recording_gives_a_right_prefix_or_an_error():
    data, answers, chance = FIRST.read_bytes(), {}, random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        places = [*range(50), *chance.sample(range(50, len(data)), 150)]
        cut = [check_spoilt(data[:place], folder, answers, False) for place in places]
        changed = [check_spoilt(data[:place] + bytes([data[place] ^ chance.randrange(1, 256)]) + data[place + 1:],
                                folder, answers, True) for place in places]
    assert set(cut) == set(changed) == {True, False}


def test_other_files_and_times_get_an_error_that_names_the_cause():
    data = FIRST.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "file")
        for content, cause in [(b"time,pid\n", "is no recording"), (b"", "is empty"),
                               (data.replace(b"\r\n", b"\n"), "byte for byte"),
                               (data[:8] + b"\x63" + data[9:], "use a newer nmt-bpf")]:
            path.write_bytes(content)
            result = nmt("report", path, "-o", f"{folder}/out")
            assert result.returncode == 1 and cause in result.stderr and not os.path.exists(f"{folder}/out"), result
        shutil.copy(FIRST, path)
        for arguments, status, cause in [
                (["-o", path], 1, "the recording itself"), (["--at", "9h"], 1, "has moments from"),
                (["--at", "14:30"], 2, "with its zone"), (["--level", "vm"], 2, "leave it out")]:
            result = nmt("report", path, *arguments)
            assert result.returncode == status and cause in result.stderr and path.read_bytes() == data, result
