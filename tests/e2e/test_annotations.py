"""What programs say through nmt.h, and the names of mappings and threads."""

from harness import MIB, PAGE, Talker, Tracker, core, equal, nmt, only, parse_csv, pick, program, track


def ask(tracker, question):
    result = nmt("query", tracker.target, question, "--format", "csv")
    equal(result.returncode, 0)
    return parse_csv(result.stdout)


@core
def test_a_bump_allocator_matches_its_ledger():
    tracker = Tracker("--by", "category", "--", program("bump"))
    for expected_step in ("everywhere", "ended-three-ways", "address-reused-and-shrunk"):
        step, parser, scratch = tracker.hear().split()
        arenas = {row["category"]: row["arena_bytes"] for row in tracker.fresh_rows() if row["arena_bytes"]}
        equal((step, arenas), (expected_step, {"parser": int(parser), "scratch": int(scratch)}))
        if step == "everywhere":
            sites = [row for row in ask(tracker, "detail") if row["kind"] == "arena"]
            equal({pick(row, "function", "accuracy") for row in sites}, {("pool_take", "exact")})
            assert all(row["stack_end"] == "whole" and ";main;" in row["stack"] for row in sites), sites
            equal(sum(row["count"] for row in sites), 5)
            nmt("query", tracker.target, "baseline")
            before = int(parser) + int(scratch)
        elif step == "ended-three-ways":
            equal(only(ask(tracker, "summary.diff"))["arena_bytes_change"], int(parser) + int(scratch) - before)
        tracker.tell()
    equal(tracker.finish(), 0)


def test_tags_counters_and_names():
    tracker = Tracker("--by", "category", "--sample", "64K", "--", program("tags"))
    kernel_names_mappings = tracker.hear() == "1"
    equal(tracker.hear(), "ready")
    rows = tracker.fresh_rows()
    equal(pick(only(rows, category="cache"), "reserved_bytes", "committed_bytes"), (11 * MIB, 3 * MIB))
    assert not [row for row in rows if row["category"] == "second"]
    equal({row["category"]: row["malloc_bytes"] for row in rows if row["malloc_bytes"] and row["category"] != "heap"},
          {"query": 7000, "plan": 90, "index": 4900})
    equal(sum(row["malloc_bytes"] for row in rows), only(ask(tracker, "summary"))["malloc_bytes"])
    equal(only(rows, reserved_bytes=PAGE, category="'=1+1,\"\\x1b[2J<b>")["committed_bytes"], PAGE)
    child = [row for row in tracker.rows() if row["pid"] != tracker.target]
    equal([only(child[::-1], category=tag, time=child[-1]["time"])["malloc_bytes"] for tag in ("forked", "outer")],
          [11, 13])

    regions = ask(tracker, "map")
    sizes = {row["name"]: row["end"] - row["start"] for row in regions}
    equal(sizes["/memfd:frames"], 6 * PAGE)
    equal(sizes.get("[anon:journal]"), 3 * PAGE if kernel_names_mappings else None)
    equal(only(regions, name="[stack:indexer]", state="committed")["category"], "stack")
    print("kernel names mappings:", kernel_names_mappings, flush=True)

    nmt("query", tracker.target, "baseline")
    assert "stack" not in tracker.messages
    equal(tracker.ask(), "overlaid")
    tracker.wait_for(lambda: "over a thread's stack" in tracker.messages)
    summary = " ".join(nmt("query", tracker.target, "summary.diff").stdout.split())
    for line in ("sessions 50 (+8)", "balance -5", "idle 0", "second tags ignored 1"):
        assert line in summary, summary
    equal((tracker.ask(), tracker.finish()), ("1", 0))


def test_level_vm_hears_annotations_and_the_flag_clears():
    counters = track("--level", "vm", "--no-children", "--by", "counter", "--", program("tags"), send="\n\n").rows()
    equal(only(counters, counter="sessions")["value"], 50)

    target = Talker(program("tags"))
    target.hear_until("ready")
    tracker = Tracker("-p", target.pid, "--level", "vm", "--by", "counter")
    equal(target.ask(), "overlaid")
    equal([pick(row, "counter", "value") for row in tracker.fresh_rows()], [("sessions", 50)])
    tracker.stop()
    equal(target.ask(), "0")
