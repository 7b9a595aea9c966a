"""Opens the documents that the guests wrote, in the programs that users would open them in;
and has the package checked by the programs that read packages."""

import glob
import os
import re
import shutil
import subprocess
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

ARTIFACTS = os.path.abspath("build/artifacts")

# What the tracked program did: 100 x 1000, 7 x 30000 and 2 x 500 bytes stay; 50 x 100000 were freed.
TOTALS = {"inuse_space": 311_000, "inuse_objects": 109, "alloc_space": 5_311_000, "alloc_objects": 159}


def test_pprof_reads_the_profile():
    for index, expected in TOTALS.items():
        top = subprocess.check_output(
            ["/usr/bin/go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", f"-sample_index={index}",
             f"{ARTIFACTS}/profile.pb.gz"], text=True)
        assert int(re.search(r"of (\d+)B? total", top)[1]) == expected, top
        assert re.search(r"% +other_leak\n", top), top


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "window-size=1360,1500"]:
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def test_chromium_shows_the_page():
    with open_browser() as page:
        def frames():
            return {frame.get_attribute("textContent"): frame for frame in page.find_elements(By.CLASS_NAME, "frame")}

        page.get(f"file://{ARTIFACTS}/report.html")
        assert page.find_element(By.ID, "title").text.startswith("</script><b>x (pid")
        assert page.find_elements(By.CSS_SELECTOR, "#timeline polygon")
        assert "other_leak" in page.find_element(By.ID, "site").text
        whole = frames()["all"].size["width"]
        assert abs(frames()["other_leak"].size["width"] / whole - 210 / 311) < 0.01

        page.find_element(By.ID, "search").send_keys("OTHER")
        assert [frame.text for frame in page.find_elements(By.CLASS_NAME, "match")] == ["other_leak"]
        assert page.find_element(By.ID, "matched").text == "205.1 KB of 303.7 KB match"
        page.save_screenshot(f"{ARTIFACTS}/report.png")

        frames()["leak"].click()
        assert frames()["leak"].size["width"] == whole and "other_leak" not in frames()
        page.find_element(By.ID, "reset").click()
        assert "other_leak" in frames()
        assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert page.get_log("browser") == []


def test_chromium_shows_the_heap_maps():
    with open_browser() as page:
        page.get(f"file://{ARTIFACTS}/heap.html")
        pictures = page.find_elements(By.TAG_NAME, "svg")
        assert len(pictures) == 3 and all(picture.size["height"] > 50 for picture in pictures)
        assert "survivor at heaps.c" in page.find_element(By.TAG_NAME, "pre").text
        page.save_screenshot(f"{ARTIFACTS}/heap.png")


def output_of(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def read(path):
    with open(path) as file:
        return file.read()


def test_promtool_accepts_the_metrics():
    metrics = read(f"{ARTIFACTS}/metrics.txt")
    assert output_of("promtool", "check", "metrics", input=metrics) == ""
    lines = metrics.removesuffix("\n").split("\n")
    series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
    assert metrics.endswith("\n") and len(set(series)) == len(series) > 30
    family = None
    for line in lines:  # promtool lets a family come in pieces, which the format forbids
        family = line.split()[2] if line.startswith("# HELP") else family
        assert re.match(rf"(# HELP |# TYPE )?{family}[ {{]", line), line


def test_every_metric_is_documented():
    names = set(re.findall(r'"(nmt_\w+)"', read("user/report/metrics.c")))
    assert names == set(re.findall(r"`(nmt_\w+)`", read("docs/dashboards.md")))


def test_promtool_passes_the_alert_rules():
    output_of("promtool", "test", "rules", "tests/package/alerts_test.yml")


def test_the_sqlite3_recipe():
    recipe = re.search(r"```sh\n(sqlite3 .*?)```", read("docs/dashboards.md"), re.S)[1]
    assert re.fullmatch(r"\d+\|recipe\|3000000\n.*", output_of("sh", "-c", recipe, cwd=ARTIFACTS), re.S)


def newest_package():
    return os.path.abspath(max(glob.glob("build/nmt-bpf_*.deb"), key=os.path.getmtime))


def test_lintian_and_apt_accept_the_package():
    output_of("lintian", "--allow-root", "--fail-on", "error", newest_package())
    assert "Inst nmt-bpf" in output_of("apt-get", "install", "--simulate", "--reinstall", newest_package())


def test_systemd_accepts_the_unit():
    with tempfile.TemporaryDirectory() as root:
        output_of("dpkg-deb", "--extract", newest_package(), root)
        unit = "lib/systemd/system/nmt-bpf.service"
        assert output_of("systemd-analyze", "verify", f"--root={root}", "--man=no", "--recursive-errors=no",
                         f"{root}/{unit}").count("nmt-bpf.service:") <= 1
        output_of("systemd-analyze", "security", "--offline=yes", "--threshold=40", f"{root}/{unit}")


def complete(line):
    script = """. /usr/share/bash-completion/bash_completion; . packaging/completion.bash
        COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"$1"; [[ $1 == *" " ]] && COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _nmt_bpf nmt-bpf 2>/dev/null; echo "${COMPREPLY[@]}" """
    return set(output_of("bash", "-c", script, "bash", f"nmt-bpf {line}").split())


def test_the_manual_and_the_completion_have_all_of_help():
    def options_in(text):
        return set(re.findall(r"--[a-z][a-z-]*", text))

    usage = output_of("build/nmt-bpf", "--help")
    manual = output_of("man", "--warnings", "--local-file", "packaging/nmt-bpf.8",
                       env={**os.environ, "LC_ALL": "C", "MANWIDTH": "200"})
    assert "warning" not in manual, manual
    for name, listed in ("manual", options_in(manual.partition("EXAMPLES")[0])), ("completion", complete("--")):
        assert listed - {"--pid"} == options_in(usage) - {"--pid"}, (name, listed ^ options_in(usage))
    assert complete("") == set(re.findall(r"^  nmt-bpf ([a-z]+)", usage, re.M))
    for option, values in re.findall(r"(--[a-z]+) (\w+(?:\|\w+)+)", usage):
        assert complete(f"{option} ") == set(values.split("|")) and values in manual, option
    assert complete("query 12 summary") == {"summary", "summary.diff"} and complete("--top ") == set()
