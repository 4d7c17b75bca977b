"""Under the name perf, the command lines and the patterns of programs that run perf."""

import os
import re
import signal
import subprocess
import time

import pytest

from support.perfdata import PerfData
from support.tools import PERK


@pytest.fixture
def perf(work):
    (work / "perf").symlink_to(PERK)
    return lambda *words, **options: work.run(work / "perf", *words, **options)


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("one_hot_function.c", "-O1", "-g", "-fno-omit-frame-pointer")


@pytest.fixture
def running(work, program):
    """The pid of a process that is busy until the test ends."""
    with subprocess.Popen(["sh", "-c", "while :; do :; done"], env={}) as process:
        yield process.pid
        process.kill()


def let_run(pid):
    def ticks():
        with open(f"/proc/{pid}/stat") as status:
            return int(status.read().split()[13])

    enough = ticks() + 3
    while ticks() < enough:
        time.sleep(0.01)


def test_the_version_parses_as_perf_s(work, perf, program):
    version = perf("--version").stdout
    assert version.split()[:3] == ["perf", "version", "7.2"] and "perk" in version
    perf("record", "-o", "perf.data", "true")
    header = work.perf("report", "--header-only").stdout
    assert version.replace("version", "version :") in header
    assert "perf.data" in perf("--help").stdout  # CPython


def test_features_are_in_perf_s_layout_and_check_agrees(work, perf):
    row = re.compile(r"^[ \w-]{22}: \[ (?:on |OFF) \]  # HAVE_\w+$", re.M)
    assert row.search(work.perf("version", "--build-options").stdout)
    rows = perf("version", "--build-options").stdout.splitlines()[1:]
    assert len(rows) > 15
    for line in rows:
        assert row.match(line)
        name = line.split(":")[0].strip()
        assert perf("check", "feature", name, status=int("OFF" in line)).stdout == line + "\n"
    assert perf("check", "feature", "-q", "zstd,have_zlib_support").stdout == ""
    assert "no feature" in perf("check", "feature", "zstd,none", status=1).stderr


def test_libpython_is_on_if_scripts_run(work, perf):
    data = PerfData()
    data.add_event()
    data.write(work / "perf.data")
    for name, env in ("a.py", {}), ("b.py", {"PERK_LIBPYTHON": "/none"}):
        env["LSAN_OPTIONS"] = "detect_leaks=0"  # Python keeps some
        runs = perf("script", "-g", name, env=env, status=None).returncode == 0
        assert (work / name).exists() == runs
        perf("check", "feature", "libpython", env=env, status=int(not runs))


def test_diff_prints_perf_s_table(work, perf, program):
    for _ in range(2):
        work.perk("record", "-e", "page-faults:u", "-c", "1", "true")
    assert "Delta Abs" in work.perf("diff").stdout
    assert "Delta Abs" in perf("diff").stdout
    assert "Delta Abs" not in work.perk("diff").stdout + perf("diff", "-c", "ratio").stdout


@pytest.mark.parametrize(
    "record, script",
    [
        pytest.param(["-q", "-F 999", "-g"], [], id="0x"),
        pytest.param(
            "-F 997 --call-graph dwarf,64000 -g -z=3".split(),
            ["--force", "--no-inline"],
            id="cargo-flamegraph",
        ),
        pytest.param("-g --call-graph=dwarf,65528 -F999 -k1".split(), [], id="CPython"),
    ],
)
def test_record_and_script(perf, program, record, script):
    perf("record", *record, "-o", "out.data", "--", program)
    done = perf("script", *script, "-i", "out.data")
    assert " hot+0x" in done.stdout and " main+0x" in done.stdout


def test_hotspot(work, perf, program):
    options = perf("version", "--build-options").stdout
    assert "zstd: [ on  ]" in options and "libtraceevent: [ on  ]" in options
    assert {"--sample-cpu", "--switch-events"} <= set(perf("record", "--help").stdout.split())
    flags = "--call-graph dwarf,8192 --switch-events -z --sample-cpu --mmap-pages 512K".split()
    perf("record", "-o", "perf.data", *flags, *["--aio"] * ("aio: [ on  ]" in options), program)
    assert " hot" in work.perf("script", "-F", "cpu,ip,sym").stdout


def test_perf2bolt(perf, program):
    perf("record", "-e", "cpu-clock:u", "-o", "perf.data", program)
    words = ["script", "-f", "-i", "perf.data", "-F"]
    assert re.match(r" *\d+ +cpu-clock:u: +[0-9a-f]+\n", perf(*words, "pid,event,ip").stdout)
    assert re.search(
        "Samples for '.*' event do not have ADDR attribute set. Cannot print 'addr' field.",
        perf(*words, "pid,event,addr,ip", status=1).stderr,
    )


def test_gprofiler(work, perf, running):
    words = "record -F 999 -g -o out --switch-output=60s,signal --switch-max-files=1 -m 129".split()
    with subprocess.Popen(
        [work / "perf", *words, "--pid", str(running), "--", "sh", "-c", "echo; exec sleep 60"],
        cwd=work.folder,
        env=work.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as recorder:
        recorder.stdout.readline()
        let_run(running)  # without a sample there is no file
        recorder.send_signal(signal.SIGUSR2)
        assert any(b"[ perf record: Dump out." in line for line in recorder.stderr)
        recorder.terminate()


def test_magic_trace(work, perf, running):
    (commands, to_recorder), (from_recorder, acks) = os.pipe(), os.pipe()
    words = "record -o perf.data --timestamp --event=cpu-clock/freq=10000/u --overwrite".split()
    words += ["-p", str(running), f"--control=fd:{commands},{acks}", "--call-graph", "dwarf"]
    with subprocess.Popen(
        [work / "perf", *words], cwd=work.folder, env=work.environment, pass_fds=(commands, acks)
    ) as recorder:
        os.close(commands)
        os.close(acks)
        with open(to_recorder, "wb", 0) as sender, open(from_recorder, "rb") as receiver:
            for command in (b"ping\n", b"stop\n"):
                let_run(running)
                sender.write(command)
                assert receiver.read(5) == b"ack\n\0"
    assert recorder.returncode == 0
    fields = "pid,tid,time,ip,sym,symoff,dso,event,period"
    text = perf("script", "-i", "perf.data", "--ns", "-F", fields).stdout
    assert re.match(rf" *{running}/{running} +\d+\.\d{{9}}: +\d+ +cpu-clock/freq=10000/u: ", text)


def test_the_word_branch_changes_nothing_without_branch_stacks(perf, program):
    perf("record", "-g", "-o", "perf.data", program)
    style = "folded,0,caller,srcline,{}count"
    reports = [perf("report", "-g", style.format(word)).stdout for word in ("", "branch,")]
    assert reports[0] == reports[1]


def test_evlist_shows_a_config_of_zero(work, perf):
    work.perf_record("-e", "cpu-clock", "true")
    assert ", config: 0, " in perf("evlist", "-v").stdout
