"""The programs that exports are for must load them, and find the totals of `perk report`.

scripts/install-consumers installs those that Debian lacks.
"""

import base64
import json
import mmap
import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.browser import PATIENCE_SECONDS, Chromium
from support.exports import (
    PerfettoTrace,
    export,
    recorder,
    reported,
    take_varint,
    tracepoint_recording,
)
from support.flames import AWKWARD_NAMES, STACKS
from support.perfdata import PerfData
from support.tools import ROOT, need

MODULES = ROOT / "build-consumers/node_modules"
CHROMIUM = Path("/usr/lib/chromium/chromium")
AWKWARD = {(name, "main", "alloc"): [10] for name in AWKWARD_NAMES}
FAULTS = {("app", "main", "touch"): [1, 2]}
CLOCK = ("--event", "cpu-clock")


@pytest.fixture(autouse=True)
def known(work):
    with recorder(work) as made:
        made.write("perf.data", {"cpu-clock": STACKS | AWKWARD, "page-faults": FAULTS})
        yield made


def need_module(name):
    if not (MODULES / name).exists():
        pytest.skip(f"{name} is not installed; run scripts/install-consumers")
    return MODULES / name


def need_node(work):
    if int(work.run(need("node"), "-p", "parseInt(process.versions.node)").stdout) < 20:
        pytest.skip("Node.js is older than version 20")
    return need("node")


def pprof(work, *words):
    if work.run(need("go"), "tool", "-n", "pprof", status=None).returncode:
        pytest.skip("this Go has no pprof")
    return work.run(need("go"), "tool", "pprof", "-symbolize=none", *words, "out").stdout


def flat_values(work, *words):
    output = pprof(work, "-top", "-nodefraction=0", "-unit=ns", *words)
    rows = re.findall(r"^ *(\d+)\w*(?: +\S+){4} +(.*)$", output, re.MULTILINE)
    return {name: int(value) for value, name in rows if int(value)}


def test_pprof(work, known):
    export(work, "pprof", "-o", "out")
    assert flat_values(work) == reported(work, *CLOCK)
    assert flat_values(work, "-sample_index=page-faults") == {"touch": 3}
    assert flat_values(work, "-sample_index=page-faults_samples") == {"touch": 2}
    assert flat_values(work, "-tagfocus=comm=helper") == {"alloc": 200}
    tags = pprof(work, "-tags")
    assert all(f": {name}\n" in tags for name in AWKWARD_NAMES.values())

    known.write("other.data", {"cpu-clock": {("app", "parse"): [5]}}, host="there")
    export(work, "pprof", "-i", "perf.data", "-i", "other.data", "-o", "out")
    assert flat_values(work) == reported(work, *CLOCK) + Counter(parse=5)
    assert flat_values(work, "-tagfocus=host=there") == {"parse": 5}


def test_pprof_has_lines_inlines_and_build_ids(work):
    build_id = "ab" * 20
    flags = ("-O2", "-g", "-no-pie", "-static", f"-Wl,--build-id=0x{build_id}")
    program = work.build("symbols_inlines.cpp", *flags)
    symbols = work.run(need("nm"), "-S", program).stdout
    start, size = (int(n, 16) for n in re.search(r"(\w+) (\w+) T main\n", symbols).groups())
    code = work.run(need("readelf"), "-lW", program).stdout
    offset, base = (int(n, 16) for n in re.search(r"LOAD +(\S+) (\S+) .* R E", code).groups())

    data = PerfData()
    event = data.add_event()
    data.mmap2(1, base, 2**24, program, offset=offset, build_id=bytes.fromhex(build_id))
    for address in range(start, start + size):
        data.sample(event, 1, address)
    data.write(work / "perf.data")
    export(work, "pprof", "-o", "out")

    addresses = (hex(address) for address in range(start, start + size))
    truth = work.run(need("llvm-symbolizer"), "--output-style=JSON", "-e", program, *addresses)
    expected = [
        [f"{Path(f['FileName']).name}:{f['Line']}" for f in place["Symbol"]]
        for place in json.loads(truth.stdout)
    ]
    locations, mappings = pprof(work, "-raw").split("\nLocations\n")[1].split("Mappings\n")
    places = re.split(r"^ *\d+: 0x", locations, flags=re.MULTILINE)[1:]
    assert [re.findall(r"([^/\s]+:\d+)(?::\d+)? s=", place) for place in places] == expected
    assert max(map(len, expected)) > 1
    assert f"{program} {build_id} [FN][FL][LN][IN]" in mappings


QUERY = """
const { DuckDBInstance } = require(process.argv[1]);
DuckDBInstance.create().then(instance => instance.connect())
  .then(connection => connection.runAndReadAll(process.argv[2]))
  .then(result => console.log(JSON.stringify(result.getRowsJson())));
"""


def duckdb(work, sql):
    module = need_module("@duckdb/node-api")
    if work.run(need_node(work), "-r", module, "-e", "0", status=None).returncode:
        pytest.skip("DuckDB has no build for this machine")
    return json.loads(work.run(need_node(work), "-e", QUERY, module, sql).stdout)


def test_duckdb(work):
    export(work, "jsonl", "-o", "samples.jsonl")
    for column, key in ("symbol", "sym"), ("stack[1].symbol", "sym"), ("comm", "comm"):
        sql = f"SELECT {column}, sum(period) FROM 'samples.jsonl' WHERE event = 'cpu-clock'"
        found = {name: int(period) for name, period in duckdb(work, sql + " GROUP BY 1")}
        assert found == reported(work, *CLOCK, key=key)


def test_the_manuals_table(work):
    tracepoint_recording().write(work / "other.data")
    export(work, "jsonl", "-i", "perf.data", "-i", "other.data", "-o", "samples.jsonl")
    manual = (ROOT / "docs/export.md").read_text()
    table = re.search(r"CREATE TABLE.*?COPY samples.*?;", manual, re.DOTALL)[0]
    sql = "SELECT sum(period), max((fields->>'site')::UBIGINT) FROM samples"
    assert duckdb(work, table + sql) == [[str(1000 + 10 * len(AWKWARD) + 3 + 1), str(2**64 - 3)]]


def wait_for(attempt):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_firefox_profiler(work):
    program = need_node(work), need_module("@firefox-devtools/profiler-cli/dist/profiler-cli.js")
    export(work, "firefox", "-o", "out.json")
    # A relative path keeps the name of its socket short.
    settings = {"PROFILER_CLI_SESSION_DIR": "/proc/self/cwd/sessions"}
    # `load` would start the daemon too, but gives up on it after half a second.
    words = (*program, "--daemon", work / "out.json", "--session", "test")
    daemon = subprocess.Popen(words, cwd=work.folder, env=work.environment | settings)

    def ask(*words):
        assert daemon.poll() is None
        words = (*program, "thread", *words, "--session", "test", "--json")
        done = work.run(*words, env=settings, status=None)
        return done.returncode == 0 and json.loads(done.stdout)

    try:
        # A client that comes before the daemon has written this removes the daemon's socket.
        wait_for((work / "sessions/current.txt").exists)
        threads = wait_for(lambda: ask("list"))["threads"]
        names = {"app", "helper", "app (page-faults)", *AWKWARD_NAMES.values()}
        assert {thread["name"] for thread in threads} == names
        found = Counter()
        for thread in (t["threadHandle"] for t in threads if t["name"] != "app (page-faults)"):
            for function in wait_for(lambda: ask("functions", "--thread", thread))["functions"]:
                found += {function["name"]: round(function["selfSamples"] * 10**6)}
    finally:
        daemon.kill()
        daemon.wait()
    assert found == reported(work, *CLOCK)


@pytest.mark.parametrize("format", ["folded", "pprof"])
def test_speedscope(work, known, format):
    page = need_module("speedscope/dist/release/index.html")
    # It rounds the nanoseconds that it shows.
    known.write("perf.data", {"page-faults": STACKS | AWKWARD})
    encoded = base64.b64encode(export(work, format)).decode()
    (work / "load.js").write_text(f'speedscope.loadFileFromBase64("out", "{encoded}")')
    cells = """[...document.querySelectorAll('tr')]
        .map(row => [...row.querySelectorAll('td')].map(cell => cell.innerText))
        .filter(row => row.length)"""

    browser = Chromium(work.folder)
    try:
        browser.resize(1200, 900)
        browser.open(page, f"#view=sandwich&localProfilePath={work / 'load.js'}")
        rows = wait_for(lambda: browser.evaluate(cells))
    finally:
        browser.close()
    found = {name: int(own.split()[0].replace(",", "")) for _, own, name in rows}
    assert +Counter(found) == reported(work)


def chromiums_track_event_schema():
    """Perfetto's descriptors of a track event, which Chromium embeds as a FileDescriptorSet."""
    if not os.access(CHROMIUM, os.R_OK):
        pytest.skip("Debian's chromium is not installed")
    files = {}
    with open(CHROMIUM, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        for found in re.finditer(rb"protos/perfetto/trace/track_event/\w+\.proto(?=\x12)", image):
            # Before the name come the file's tag and size, then the name's.
            for start in range(found.start() - 6, found.start() - 3):
                size, body = take_varint(image, start + 1)
                if image[start] == 0x0A and body == found.start() - 2:
                    files.setdefault(found[0], image[start : body + size])
    return b"".join(files.values())


def test_perfettos_schema_of_track_events(work):
    (work / "schema").write_bytes(chromiums_track_event_schema())
    decode = (need("protoc"), "--descriptor_set_in=schema", "--decode=perfetto.protos.TrackEvent")
    decode += ("protos/perfetto/trace/track_event/track_event.proto",)
    if work.run(*decode, status=None).returncode:
        pytest.skip("this Chromium does not embed Perfetto's schema")

    tracepoint_recording().write(work / "perf.data")
    (event,) = PerfettoTrace(export(work, "perfetto")).track_events
    decoded = " ".join(work.run(*decode, input=event, text=False).stdout.decode().split())
    for expected in (
        "type: TYPE_INSTANT name_iid:",
        "track_uuid:",
        'int_value: -6 name: "number"',
        f'uint_value: {2**40} name: "size"',
        'pointer_value: 16 name: "pointer"',
        'string_value: "full" name: "comm"',
        'name: "bytes" array_values { uint_value: 1 }',
    ):
        assert expected in decoded
