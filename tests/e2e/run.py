"""Runs end-to-end tests in a guest: run.py [--core] [--long] [--claim FOLDER] [PATTERN...].

Guests that share a claim folder share the work. Each result is a line that starts with "ok"
or "FAILED".
"""

import argparse
import contextlib
import faulthandler
import importlib
import os
import pathlib
import re
import signal
import subprocess
import sys
import time
import traceback

import harness

LONGEST_TEST = int(os.environ.get("LONGEST_TEST", 600))


def find_tests():
    for path in sorted(pathlib.Path(__file__).parent.glob("test_*.py")):
        module = importlib.import_module(path.stem)
        for name, test in vars(module).items():
            if name.startswith("test_"):
                yield f"{path.stem[5:]}.{name[5:]}", test


def claim(folder, name):
    try:
        os.mkdir(os.path.join(folder, name))
    except FileExistsError:
        return False
    return True


def kernel_is_sound():
    log = subprocess.check_output(["/run/busybox", "dmesg", "-c"], text=True, errors="replace")
    complaints = re.findall(r".*(?:BUG|WARNING:|Oops|corruption).*", log)
    print(*complaints[:5], sep="\n", end="\n" * bool(complaints))
    return not complaints


@contextlib.contextmanager
def system_debug_files_for(test):
    """Unpacking libc's takes the tracker seconds in a guest, so they are hidden unless a test asks."""
    is_hidden = not hasattr(test, "needs_debug_files")
    if is_hidden:
        subprocess.check_call(["/run/busybox", "mount", "-t", "tmpfs", "tmpfs", "/usr/lib/debug"])
    yield
    if is_hidden:
        subprocess.check_call(["/run/busybox", "umount", "-l", "/usr/lib/debug"])


def passes(test):
    """In a session of its own, so that nothing it started outlives it."""
    child = os.fork()
    if child == 0:
        os.setsid()
        faulthandler.register(signal.SIGALRM, all_threads=False, chain=True)
        signal.alarm(LONGEST_TEST * (6 if hasattr(test, "long") else 1))
        try:
            test()
        except BaseException:
            print(traceback.format_exc()[-1500:], flush=True)
            os._exit(1)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    try:
        os.killpg(child, signal.SIGKILL)
    except ProcessLookupError:
        pass
    return kernel_is_sound() and status == 0


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--core", action="store_true")
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--claim")
    parser.add_argument("patterns", nargs="*", default=[""])
    options = parser.parse_args()
    if not options.list and not os.path.exists("/run/job/command"):
        sys.exit("These tests load BPF programs: run them through tests/guest/run.")
    os.makedirs(harness.ARTIFACTS, exist_ok=True)
    for name, test in find_tests():
        if options.core and not hasattr(test, "core") or not re.search("|".join(options.patterns), name):
            continue
        if options.long != hasattr(test, "long"):
            continue
        if options.list:
            print(name)
        elif not options.claim or claim(options.claim, name):
            began = time.time()
            with system_debug_files_for(test):
                verdict = "ok" if passes(test) else "FAILED"
            print(f"{verdict} {name} ({time.time() - began:.0f} s)", flush=True)


main()
