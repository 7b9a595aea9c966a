"""Runs the linters, the unit tests, the end-to-end tests in guests, and the readers of documents.

Arguments, if any, choose among these: lint, unit, 6.12, 6.1, newest, documents.
"""

import collections
import concurrent.futures
import re
import shutil
import subprocess
import sys
import tempfile
import traceback

import host
import lint

GUESTS_AT_ONCE = 2
NO_SUCH_KERNEL = 125
E2E = "python3 tests/e2e/run.py"


def run(command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")


def linter(name, command):
    result = run(command)
    print(f"{result.stdout}FAILED" if result.returncode else "ok", name, flush=True)
    return ["failed" if result.returncode else "passed"]


def unit_tests():
    result = run(["build/unit-tests"])
    passed = re.findall(r"\[ +OK \]", result.stdout)
    print(f"{result.stdout}FAILED" if result.returncode else f"ok {len(passed)}", "unit tests", flush=True)
    return ["passed"] * len(passed) + ["failed"] * bool(result.returncode or not passed)


def guest(kernel, selection, claims):
    """Returns the status, and the names of the tests that passed."""
    command = ["tests/guest/run", "-k", kernel, "-t", "1400", f"{E2E} {selection} --claim {claims}"]
    passed = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace") as process:
        for line in process.stdout:
            print(f"[{kernel}] {line}", end="", flush=True)
            passed += re.findall(r"^ok (\S+)", line)
    return process.returncode, passed


def start_guests(pool, kernel, count, selection, scratch):
    """Returns a function that waits for them. A test that did not say "ok" has failed."""
    claims = tempfile.mkdtemp(dir=scratch)
    jobs = [pool.submit(guest, kernel, selection, claims) for _ in range(count)]
    expected = subprocess.check_output([sys.executable, *f"{E2E} --list {selection}".split()[1:]], text=True).split()

    def outcomes():
        statuses, passed = zip(*(job.result() for job in jobs))
        if kernel == "newest" and statuses == (NO_SUCH_KERNEL,):
            return ["skipped"] * len(expected)
        return ["passed" if any(name in names for names in passed) else "failed" for name in expected]

    return outcomes


def document_test(test):
    try:
        test()
    except Exception:
        print(traceback.format_exc(), "FAILED", test.__name__, flush=True)
        return "failed"
    print("ok", test.__name__, flush=True)
    return "passed"


def main():
    parts = sys.argv[1:] or ["lint", "unit", "6.12", "6.1", "newest", "documents"]
    waiting = []
    with tempfile.TemporaryDirectory(dir="build") as scratch, \
            concurrent.futures.ThreadPoolExecutor(GUESTS_AT_ONCE) as pool:
        if "6.12" in parts:
            shutil.rmtree(host.ARTIFACTS, ignore_errors=True)
            waiting.append(start_guests(pool, "6.12", GUESTS_AT_ONCE, "", scratch))
        waiting += [start_guests(pool, kernel, 1, "--core", scratch) for kernel in ("6.1", "newest") if kernel in parts]
        if "unit" in parts:
            waiting.append(pool.submit(unit_tests).result)
        if "lint" in parts:
            waiting += [pool.submit(linter, *each).result for each in lint.commands()]
        counts = collections.Counter(outcome for wait in waiting for outcome in wait())
    if "documents" in parts:
        counts.update(document_test(test) for name, test in vars(host).items() if name.startswith("test_"))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    sys.exit(bool(counts["failed"]))


main()
