"""Fails each allocation, write and kernel call of small runs in turn. sweep.py has the rules."""

import os
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from faults.inputs import write_inputs
from faults.sweep import CRASH, EARLIER_OUTPUT, EXITED, VAGUE, WRONG, Scenario, Sweeper
from faults.sweep import exact_output, is_perks, judge
from support.models import ModelMachine
from support.tools import BUILD, PERK, as_root, need_library

NAMES = "--jobs 1 --kallsyms ../kallsyms"
STACKS = f"-i ../stacks.data {NAMES}"
SCHEDULE = "-i ../schedule.data --jobs 1"
LOCKS = "-i ../locks.data --jobs 1 --kallsyms ../locks.kallsyms --output out"
WAITS = "-i ../waits.data --jobs 1"
READING = {
    "script": f"script {STACKS} --inline -F +srcline --header --show-mmap-events",
    "script on workers": f"script {STACKS} --jobs 3",
    "script with a selection": f"script {STACKS} -c subject -S main --time 0,9 -C 0",
    "script of packed records": f"script -i ../packed.data {NAMES}",
    "script of a bundle": f"script -i ../stacks.bundle {NAMES} --symfs home",
    "script of tracepoints": "script -i ../tracepoints.data --jobs 1",
    "script of a trace": "script -i ../trace.data --jobs 1 --itrace=i1ibg -F +insn,+flags",
    "script of SPE": "script -i ../spe.data --jobs 1 --itrace=Mble -F +brstack",
    "script with a plugin": f"script {STACKS} --dlfilter {BUILD}/plugins/dlfilter-inside.so"
    " --dlarg main",
    "report": f"report {STACKS} --stdio --inline",
    "report by lines": f"report {STACKS} --stdio --no-children -s srcline,sym -g folded",
    "report by parents": f"report {STACKS} --stdio -s parent -p ^ma -g none",
    "report of tracepoints": "report -i ../tracepoints.data --jobs 1 --stdio",
    "report of pprof": "report -i ../stacks.pprof --jobs 1 --stdio",
    "report of waits": f"report {WAITS} --stdio --no-idle -s +time,waker_stack --time 10%-60%",
    "report of latency": "report -i ../parallel.data --jobs 1 --stdio --latency",
    "report of SPE": "report -i ../spe.data --jobs 1 --stdio",
    "report of tasks": "report -i ../stacks.data --mmaps",
    "report of counts": "report -i ../stacks.data --stats",
    "dump": "report -i ../trace.data -D",
    "dump of SPE": "report -i ../spe.data -D",
    "mem report": "mem report -i ../accesses.data --jobs 1",
    "c2c report": "c2c report -i ../accesses.data --jobs 1 -N -c tid,iaddr",
    "flame graph page": f"flamegraph {STACKS} --inline -o out.html",
    "flame graph with source": f"flamegraph {STACKS} --source --time 0,99 -o out.html",
    "flame graph of a change": f"flamegraph {STACKS} --diff ../packed.data -o out.svg",
    "flame graph of cores": "flamegraph -i ../hybrid.data --jobs 1 --no-hybrid-merge -o out.svg",
    "flame graph of folded stacks": "flamegraph -i ../stacks.folded --jobs 1 -o out.svg",
    "flame graph of wakers": f"flamegraph {WAITS} --wakers -o out.svg",
    "export of waits": f"export {WAITS} --format perfetto -o out",
    **{
        f"export {name}": f"export {STACKS} --inline --format {name} -o out"
        for name in ("folded", "pprof", "firefox", "perfetto", "jsonl")
    },
    "latency": f"latency -i ../calls.data {NAMES} -n 2 --key tid -o out",
    "trace": "trace -i ../syscalls.data --jobs 1 -S -o -",
    "sched latency": f"sched latency {SCHEDULE}",
    "sched timehist": f"sched timehist {SCHEDULE} -SwM",
    "sched map": f"sched map {SCHEDULE} --compact",
    "sched script": f"sched script {SCHEDULE}",
    "lock": f"lock contention {LOCKS} -v --stack-skip 0",
    "lock by address": f"lock contention {LOCKS} -l -L big_lock -x ,",
    "lock by thread": f"lock contention {LOCKS} -t -S vfs",
    "lock report": f"lock report {LOCKS}",
    "lock info": "lock info -i ../locks.data --jobs 1 --output out",
    "lock script": "lock script -i ../locks.data --jobs 1 --kallsyms ../locks.kallsyms",
    "kmem stat": f"kmem stat -i ../kmem.data {NAMES} --slab --page --caller --alloc --held",
    "latency as JSON": "latency -i ../calls.data --jobs 1 -j",
    "data convert": f"data convert {STACKS} -f --to-json out",
    "check": "check feature zstd",
    "mem report by type": "mem report -i ../accesses.data --jobs 1 -F overhead,op,sym,typeoff",
    "mem report, raw": "mem report -i ../accesses.data --jobs 1 -D",
    "annotate by type": "annotate -i ../accesses.data --jobs 1 --stdio --data-type",
    "diff": f"diff {NAMES} ../stacks.data ../packed.data",
    "annotate": f"annotate {STACKS} --stdio -l main",
    "inject build-ids": "inject -i ../stacks.data --jobs 1 -b -o out",
    "inject packed": "inject -i ../stacks.data -z -o out",
    "inject a trace": "inject -i ../trace.data --jobs 1 --itrace=b -o out",
    "inject without addresses": "inject -i ../stacks.data --jobs 1 --aslr -o out",
    "archive": "archive -i ../stacks.data -o out",
    "buildid-list": "buildid-list -i ../stacks.data",
    "evlist": "evlist -v -i ../stacks.data",
    "probe": "probe -x ../probe_values -D visit -D scaled -D %sample:* -D loops:3",
    "probe with arguments": "probe -x ../probe_values -D 'visit $params item->next->tag:string'",
    "probe of variables": "probe -x ../probe_values -V scaled",
    "probe of ranges": "probe -x ../probe_values -V loops:4 --range --externs",
    "probe of lines": "probe -x ../probe_values -L loops",
    "probe of a module": "probe -m ../values.ko -D 'loops:4 turn'",
    "probe in a file": "probe -x ../probe_values -D visit@probe_values.c",
    "list of markers": "list usdt:../probe_values",
    "list": "list sw",
    "list of metrics": "list metric",
    "help": "report --help",
    "overview": "--help",
    "completion": "--complete report --so",
    "version": "version --build-options",
}

FAULTS = "-e page-faults:u -c 1 -m 64"
WORKLOAD = "-- ../touch_pages 20"
RECORDING = {
    "record": f"record {FAULTS} -g -o out {WORKLOAD}",
    "record packed": f"record {FAULTS} -z -o out {WORKLOAD}",
    "record on threads": f"record {FAULTS} --threads=0/0 -o out {WORKLOAD}",
    "record to a pipe": f"record {FAULTS} -o - {WORKLOAD}",
    "record the end": f"record {FAULTS} --overwrite -o out {WORKLOAD}",
    "record and unwind": f"record {FAULTS} --call-graph auto,512 -o out {WORKLOAD}",
    "record and hand over": f"record {FAULTS} --on-file true -o out {WORKLOAD}",
    "record waits": f"record -e cpu-clock:u -m 64 --off-cpu -o out {WORKLOAD}",
}
WATCHING = {
    "trace": "trace -m 64 -e openat -o out -- true",
    "latency": "latency -e openat -m 64 -o out -- true",
    "sched record": "sched record -m 64 -o out -- true",
    "lock": "lock contention -m 64 --output out -- true",
    "lock record": "lock record -m 64 -o out -- true",
    "trace record": "trace record -m 64 -o out -- true",
    "sched timehist": "sched timehist -m 64 -- true",
    "kmem record": "kmem record --slab --page -m 64 -o out -- true",
    "kmem record of a heap": "kmem record --malloc=../small_heap -m 64 -o out -- ../small_heap",
    "kmem stat of a heap": "kmem stat --malloc=../small_heap -m 64 -- ../small_heap",
}
COUNTING = {
    "stat": f"stat -e {{page-faults:u,minor-faults:u}},major-faults:u -o out {WORKLOAD}",
    "stat repeated": f"stat -e page-faults:u -r 2 -x, -o out {WORKLOAD}",
    "stat record": f"stat record -e page-faults:u -o out {WORKLOAD}",
    "stat record of metrics": "stat record -M page_faults_per_second,CPUs_utilized -o out"
    f" {WORKLOAD}",
}
DEFINITIONS = Path("/sys/kernel/tracing/dynamic_events")
WITH_STORE = {"PERK_STORE_SIZE": "100M"}


# How other libraries take their failed allocations, by caller. See docs/reference/library.md.
BEYOND_PERK = {
    "disassemble": {CRASH},
    "labeler_init": {CRASH},  # regcomp
    "disassembler_new": {VAGUE},  # dlopen
    "etm_decoder_new": {CRASH},
    "etm_lister_new": {CRASH},
    "etm_list": {WRONG},  # OpenCSD shortens a packet's text
    "plugin_open": {VAGUE},
    "python_run": {CRASH, EXITED, VAGUE},
}


def is_beyond_perk(fault, verdict):
    callers = [name.partition(".")[0] for name in fault.functions]
    if not any(map(is_perks, callers)):  # only Python goes deeper than a stack is listed
        callers = ["python_run"]
    return fault.is_in_library() and any(verdict in BEYOND_PERK.get(name, ()) for name in callers)


@pytest.fixture(scope="module")
def sweeper(shared_work):
    write_inputs(shared_work)
    sweeper = Sweeper(shared_work, is_beyond_perk)
    yield sweeper
    print(f"\n{sweeper.injected} faults were injected")


def sweep(sweeper, scenario):
    problems = sweeper.problems(scenario)
    if problems:
        pytest.fail("\n".join([f"perk {scenario.words}", *problems]), pytrace=False)


def without_numbers(text):
    return re.sub(rb"[ \d.,]+", b" ", text)


@pytest.mark.parametrize("name", READING)
def test_reading(sweeper, name):
    words = READING[name]
    output = re.search(r"-o (\S+)|$", words)[1] or "out"
    sweep(sweeper, Scenario(words, output))


@pytest.mark.parametrize("flags", [STACKS, "-i ../tracepoints.data --jobs 1"])
def test_a_python_script(sweeper, flags):
    need_library("Python")
    settings = {"PYTHONHASHSEED": "0", "LSAN_OPTIONS": "detect_leaks=0"}  # Python keeps some
    sweep(sweeper, Scenario(f"script {flags} -s ../show.py", environment=settings))


@pytest.mark.parametrize("words", ["script --itrace=i1ibgle", "report -D"])
def test_coresight(sweeper, words):
    need_library("OpenCSD")
    scenario = Scenario(f"{words} -i ../etm.data --jobs 1")
    assert "trace error" not in sweeper.run(scenario).stderr
    sweep(sweeper, scenario)


def test_vendors_tables(sweeper):
    need_library("Jansson")
    sweep(sweeper, Scenario("list --metric-file ../tables --details acme per_event"))


def test_a_heap(sweeper):
    """The table is printed once the file is in place."""
    words = "kmem stat -i ../heap.data --jobs 1 --malloc -o out"
    whole = sweeper.run(Scenario(words)).files["out"]
    sweep(sweeper, Scenario(words, may_leave=lambda result: result.files["out"] == whole))


def test_reading_a_pipe(sweeper):
    stream = (sweeper.work / "stacks.pipe").read_bytes()
    sweep(sweeper, Scenario(f"script -i - {NAMES}", stdin=stream))


def test_writing_through_a_link_to_no_file(sweeper):
    target = sweeper.work / "target"
    (sweeper.work / "link").symlink_to("target")
    # The input is missing once the output is open, so that no run makes the target.
    words = "flamegraph -i ../missing.data -o ../link"
    scenario = Scenario(words)
    for fault in sweeper.faults(scenario, sweeper.run(scenario)):
        result = sweeper.run(scenario, fault)
        assert result.status in (1, 129) and "Sanitizer" not in result.stderr, str(fault)
    assert not target.exists()


@pytest.mark.parametrize("words", ["--list", "report.children=false a.b=2 a.b"])
def test_settings(sweeper, words):
    """The file is in place before a setting is shown."""
    scenario = Scenario(f"config {words}", earlier=b"[a]\nb = 1\n")
    scenario.environment = {"PERF_CONFIG": "out"}
    whole = sweeper.run(scenario).files["out"]
    scenario.may_leave = lambda result: result.files["out"] == whole
    sweep(sweeper, scenario)


@as_root
@pytest.mark.parametrize("words", ["kallsyms schedule no_such", "buildid-list -m"])
def test_the_running_kernel(sweeper, words):
    sweep(sweeper, Scenario(words))


def test_perfs_scripts(sweeper):
    scripts = sweeper.work / "core/scripts/python/bin"
    scripts.mkdir(parents=True)
    (scripts / "own-report").write_text("# description: does nothing\n")
    settings = {"PERF_EXEC_PATH": "../core"}
    sweep(sweeper, Scenario("script -l", environment=settings))

    # These become a shell, so a run that succeeds does not return from main().
    for half in "record", "report":
        (scripts / f"own-{half}").write_text('echo "$@"\n')
        scenario = Scenario(f"script {half} own --output out true", environment=settings)
        clean = sweeper.run(scenario)
        assert clean.stdout == b"--output out true\n"
        for fault in sweeper.faults(scenario, clean):
            result = sweeper.run(scenario, fault)
            assert result.stdout == clean.stdout or "memory" in result.stderr, str(fault)


def stored(result):
    return sorted(p.read_bytes() for p in result.folder.glob("home/.*/**/*") if p.is_file())


@pytest.mark.parametrize("archive", ["perfs.tar.bz2", "stacks.bundle"])
def test_unpacking(sweeper, archive):
    sweep(sweeper, Scenario(f"archive --unpack ../{archive}", essence=stored))


def test_adding_to_the_store(sweeper):
    sweep(sweeper, Scenario("buildid-cache -a ../subject", essence=stored, environment=WITH_STORE))


@pytest.mark.parametrize("name", RECORDING)
def test_recording(sweeper, name):
    work = sweeper.work
    work.need_perf_events()

    def read(result, *flags):
        path = result.folder / ("home/stdout" if "pipe" in name else "out")
        words = "script", "-i", path, "--header", "-I", "-F", "comm,ip,sym", *flags
        return work.run(PERK, *words, status=None)

    def contents(result):
        done = read(result, "--strict")
        touches = re.findall(r"touch_pages\s+\w+ touch\b(?:\n\t.* main\b)?", done.stdout)
        headings = set(re.findall(r"^# ([a-zA-Z ]+):", done.stdout, re.MULTILINE))
        return done.returncode, headings, Counter(touches if "waits" not in name else ())

    def is_readable(result):
        return result.files.get("out.old") == EARLIER_OUTPUT and read(result).returncode == 0

    scenario = Scenario(RECORDING[name], essence=contents, may_leave=is_readable)
    scenario.environment = WITH_STORE if name == "record" else {}
    sweep(sweeper, scenario)


@as_root
@pytest.mark.parametrize("name", WATCHING)
def test_following_a_command(sweeper, name):
    """What the command does varies, so only the files that it leaves are compared."""
    sweeper.work.need_perf_events()
    scenario = Scenario(
        WATCHING[name],
        essence=lambda result: sorted(result.files),
        may_leave=lambda result: result.files.get("out.old") == EARLIER_OUTPUT,
    )
    sweep(sweeper, scenario)
    deadline = time.monotonic() + 60
    while str(sweeper.work / "small_heap") in DEFINITIONS.read_text():
        assert time.monotonic() < deadline, "a probe was left behind"
        time.sleep(0.05)


@as_root
def test_named_probes(sweeper):
    """They outlast a run, so the runs take turns."""
    work = sweeper.work
    work.need_perf_events()
    group = f"faults_{os.getpid()}"
    adding = Scenario(f"probe -x ../probe_values -a {group}:a=visit -a {group}:b=visit%return")
    removing = Scenario(f"probe -d {group}:*")

    def count():
        return DEFINITIONS.read_text().count(f":{group}/")

    def check(scenario, undoing, counts):
        """`counts` has the probes that may be there, by whether the run succeeded."""
        clean = sweeper.run(scenario)
        for fault in sweeper.faults(scenario, clean):
            sweeper.run(removing)
            sweeper.run(undoing)
            result = sweeper.run(scenario, fault)
            assert not judge(scenario, fault, result, clean, exact_output(clean)), str(fault)
            assert count() in counts[result.status == 0], str(fault)

    try:
        check(adding, removing, {True: [2], False: [0]})
        sweeper.run(adding)
        sweep(sweeper, Scenario(f"probe -l {group}:*"))
        check(removing, adding, {True: [0], False: [0, 1, 2]})
    finally:
        sweeper.run(removing)
    assert count() == 0


@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_choosing_memory_events(sweeper, command):
    """The rest of these commands is `record`."""
    model = ModelMachine(sweeper.work, "sapphire-rapids")
    model.perk("list", "hw")
    settings = {"SYSFS_PATH": model.env["SYSFS_PATH"]}
    for flags in "-v -e list", "--dry-run true":
        scenario = Scenario(f"{command} record {flags}", environment=settings)
        scenario.essence = lambda result: [result.stderr]
        sweep(sweeper, scenario)


def test_the_doctor(sweeper):
    sweeper.work.need_perf_events()
    sweep(sweeper, Scenario("doctor", lists_failures=True))


@pytest.mark.parametrize("name", COUNTING)
def test_counting(sweeper, name):
    work = sweeper.work
    work.need_perf_events()

    def table(result):
        if name.startswith("stat record"):
            done = work.run(PERK, "stat", "report", "-i", result.folder / "out", status=None)
            return without_numbers(done.stderr.encode())
        lines = result.files["out"].splitlines()
        return [without_numbers(line) for line in lines if b"faults" in line]

    def is_readable(result):
        done = work.run(PERK, "evlist", "-i", result.folder / "out", status=None)
        return result.files.get("out.old") == EARLIER_OUTPUT and done.returncode == 0

    sweep(sweeper, Scenario(COUNTING[name], essence=table, may_leave=is_readable))


def test_reading_counts(sweeper):
    sweeper.work.need_perf_events()
    sweeper.work.perk("stat", "record", "-e", "page-faults:u", "-o", "counts.data", "true")
    sweep(sweeper, Scenario("stat report -i ../counts.data", essence=lambda result: result.stderr))


def test_drawing_a_command(sweeper):
    sweeper.work.need_perf_events()
    words = f"flamegraph --jobs 1 {FAULTS} -o out.svg {WORKLOAD}"
    scenario = Scenario(words, "out.svg", essence=lambda r: b"touch" in r.files["out.svg"])
    sweep(sweeper, scenario)


def test_watching(sweeper):
    sweeper.work.need_perf_events()
    words = f"top --stdio -d 1000 --jobs 1 --fields sample,sym {FAULTS} {WORKLOAD}"
    sweep(sweeper, Scenario(words, essence=lambda r: re.findall(rb"\d+ +\S+ touch\b", r.stdout)))


@pytest.mark.parametrize("part", ["session", "report", "writer"])
def test_the_library_on_files(sweeper, part):
    sweep(sweeper, Scenario(f"{part} ../user.data", program="faulty_user"))


def test_the_library_counts(sweeper):
    sweeper.work.need_perf_events()
    event = "sched:sched_process_exit"
    if sweeper.work.perk("stat", "-e", event, "true", status=None).returncode != 0:
        pytest.skip("a filter needs a tracepoint, and this user may not count one")
    sweep(sweeper, Scenario(f"meter {event}/period=1/", program="faulty_user"))


def test_the_library_records(sweeper):
    sweeper.work.need_perf_events()

    def events(result):
        return sweeper.work.run(PERK, "evlist", "-i", result.folder / "out", status=None).stdout

    words = "recorder page-faults/period=1/u"
    sweep(sweeper, Scenario(words, essence=events, may_leave=events, program="faulty_user"))
