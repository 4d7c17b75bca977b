"""A JIT's map names a process's code only if it is that process's."""

import os
import platform
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.tools import PERK, as_root, need

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")
with_each_recorder = pytest.mark.parametrize("recorder", ["perk", "perf"])
NOBODY = 65534


class Runtimes:
    """Records scripted_jit.c, and removes the maps that it leaves."""

    def __init__(self, work, program):
        self.work, self.program = work, program
        self.maps, self.children = [], []

    def words(self, recorder, *words):
        tool = (PERK,) if recorder == "perk" else (need("perf"),)
        flags = () if recorder == "perk" else ("--no-bpf-event", "-N")
        return (*tool, "record", "-q", *flags, "-e", "cpu-clock:u", "-o", "perf.data", *words)

    def note_pid(self, text):
        self.pid = int(re.search(r"pid (\d+)", text)[1])
        self.map = Path(f"/tmp/perf-{self.pid}.map")
        self.maps.append(self.map)

    def record(self, recorder, *steps):
        self.note_pids(self.work.run(*self.words(recorder, self.program, *steps)).stderr)

    def note_pids(self, text):
        for line in re.findall(r"pid \d+", text):
            self.note_pid(line)

    def start(self, *words, **options):
        """Starts a command, and returns when the program in it waits."""
        child = subprocess.Popen(
            [str(word) for word in words],
            cwd=self.work.folder,
            env=self.work.environment,
            **{"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        )
        self.children.append(child)
        self.note_pid(child.stderr.readline())
        assert child.stderr.readline() == "waiting\n"
        return child

    def record_running(self, recorder, *before, after):
        """The program spins during the recording, and takes the steps `after` once it is over."""
        child = self.start(self.program, *before, "wait", "spin", "wait", *after, "wait")
        pipes = f"/proc/{os.getpid()}/fd"
        step = f"echo >{pipes}/{child.stdin.fileno()}; read line <{pipes}/{child.stderr.fileno()}"
        self.work.run(*self.words(recorder, "-p", self.pid, "sh", "-c", step))
        print(file=child.stdin, flush=True)
        assert child.stderr.readline() == "waiting\n"
        return child

    def wait_for_recorder(self, text, times=1):
        """Until it has written part of a map, which is so short that zstd leaves it as it is."""
        deadline = time.monotonic() + 30
        path = self.work / "perf.data"  # which gets its name only once the command has started
        while not path.exists() or path.read_bytes().count(text) < times:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def names(self, *flags, recording="perf.data"):
        """Those of the samples in the loop, in order and each once; and the notes."""
        done = self.work.perk("script", "-i", recording, "-F", "ip,sym", *flags)
        return list(dict.fromkeys(re.findall(r" 3000000. (.*)", done.stdout))), done.stderr

    def names_by_thread(self):
        """For each name that the thread took, those of its samples in the loop; and the notes."""
        done = self.work.perk("script", "-F", "comm,ip,sym")
        found = {}
        for thread, name in re.findall(r"(\S+) +3000000. (.*)", done.stdout):
            found.setdefault(thread, set()).add(name)
        return found, done.stderr


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("scripted_jit.c")


@pytest.fixture
def jit(work, program):
    runtimes = Runtimes(work, program)
    yield runtimes
    for child in runtimes.children:
        child.communicate()
    for path in runtimes.maps:
        path.unlink(missing_ok=True)


@with_each_recorder
@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
def test_its_own_map_is_used(jit, recorder, memory):
    jit.record(recorder, memory, "write=own", "spin")
    assert jit.names() == (["own"], "")


@with_each_recorder
def test_a_map_that_is_older_than_the_process(jit, recorder):
    child = jit.start(*jit.words(recorder, jit.program, "wait", "spin"))
    (jit.work / "old").write_text("30000000 10 stale\n")
    os.utime(jit.work / "old", (time.time() - 5,) * 2)
    jit.work.run("mv", "old", jit.map)
    child.communicate("\n")
    names, notes = jit.names()
    assert names == ["[unknown]"] and f"{jit.map} gives no names: it is older" in notes


def test_a_map_that_a_later_process_wrote_over(jit):
    jit.record("perk", "write=own", "spin")
    jit.map.write_text("30000000 10 successor\n")
    assert jit.names() == (["own"], "")


@with_each_recorder
def test_a_map_that_only_a_later_process_wrote(jit, recorder):
    jit.record(recorder, "spin")
    time.sleep(0.02)  # a tick of the clock that files have
    jit.map.write_text("30000000 10 successor\n")
    names, notes = jit.names()
    assert names == ["[unknown]"] and "written after the recorded process" in notes


def test_perfs_recording_and_its_map_can_be_copied(jit):
    jit.record("perf", "write=own", "spin")
    time.sleep(1.2 + time.monotonic() / 10000)  # what perf's clock may be off by
    jit.work.run("cp", "perf.data", "copy.data")
    jit.map.write_text(jit.map.read_text())
    assert jit.names(recording="copy.data") == (["own"], "")


COPIES = {
    "cp": lambda work: work.run("cp", "perf.data", "copy.data"),
    "cp -p": lambda work: work.run("cp", "-p", "perf.data", "copy.data"),
    "inject": lambda work: work.perf("inject", "-b", "-i", "perf.data", "-o", "copy.data"),
}


@with_each_recorder
@pytest.mark.parametrize("how", COPIES)
def test_a_copy_that_is_made_at_once(jit, recorder, how):
    jit.record(recorder, "write=own", "spin")
    COPIES[how](jit.work)
    assert jit.names(recording="copy.data") == (["own"], "")


@with_each_recorder
@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("clock", [(), ("-k", "mono")])
def test_a_copy_refuses_an_old_map(jit, recorder, how, clock):
    steps = (*clock, jit.program, "write=stale", "age", "spin")
    jit.note_pids(jit.work.run(*jit.words(recorder, *steps)).stderr)
    COPIES[how](jit.work)
    names, notes = jit.names(recording="copy.data")
    assert names == ["[unknown]"] and "it is older" in notes
    if "--force" in notes:
        assert not clock and jit.names("--force", recording="copy.data")[0] == ["stale"]


def test_a_copy_that_kept_its_time_refuses_a_later_map(jit):
    jit.record("perf", "spin", "rest")
    time.sleep(0.02)
    COPIES["cp -p"](jit.work)
    jit.map.write_text("30000000 10 successor\n")
    names, notes = jit.names(recording="copy.data")
    assert names == ["[unknown]"] and "written after the recorded process" in notes


def test_a_map_from_before_the_boot(jit):
    child = jit.record_running("perf", "write=stale", after=[])
    child.communicate()
    os.utime(jit.map, (time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - 60,) * 2)
    names, notes = jit.names()
    assert names == ["[unknown]"] and "it is older" in notes


@as_root
def test_short_processes_of_another_user(jit):
    user = f"{need('setpriv')} --reuid {NOBODY} --regid {NOBODY} --clear-groups"
    loop = f"for i in $(seq 30); do {user} /proc/self/fd/3 write=own blink 3<{jit.program}; done"
    jit.note_pids(jit.work.run(*jit.words("perk", "sh", "-c", loop)).stderr)
    assert jit.names() == (["own"], "")


@as_root
@with_each_recorder
def test_another_users_map(jit, recorder):
    child = jit.start(*jit.words(recorder, jit.program, "wait", "spin"))
    (jit.work / "planted").write_text("30000000 10 planted\n")
    os.chown(jit.work / "planted", NOBODY, NOBODY)
    jit.work.run("mv", "planted", jit.map)
    child.communicate("\n")
    names, notes = jit.names()
    assert names == ["[unknown]"] and "belongs to another user" in notes
    assert jit.names("--force")[0] == ["planted"]


@as_root
def test_the_map_of_a_process_of_another_user(jit):
    with open(jit.program, "rb") as program:  # whose folder that user cannot enter
        words = (f"/proc/self/fd/{program.fileno()}", "write=own", "wait", "spin", "wait")
        child = jit.start(*words, user=NOBODY, pass_fds=[program.fileno()])
    pipes = f"/proc/{os.getpid()}/fd"
    step = f"echo >{pipes}/{child.stdin.fileno()}; read line <{pipes}/{child.stderr.fileno()}"
    jit.work.run(*jit.words("perk", "-p", jit.pid, "sh", "-c", step))
    child.communicate()
    assert jit.map.stat().st_uid == NOBODY and jit.names() == (["own"], "")


@with_each_recorder
def test_a_map_that_is_written_anew_after_the_recording(jit, recorder):
    child = jit.record_running(recorder, "write=outdated", after=["write=current"])
    assert jit.names() == (["current"], "")
    jit.work.perk("archive", "-o", "bundle")
    child.communicate()
    jit.map.unlink()
    assert jit.names(recording="bundle") == (["current"], "")


@with_each_recorder
def test_a_first_map_after_the_recording_outlives_its_process(jit, recorder):
    jit.record_running(recorder, after=["write=late"]).communicate()
    assert jit.names() == (["late"], "")


def test_code_that_came_after_the_recording_does_not_name_it(jit):
    jit.record_running("perk", "write=during", after=["append=afterwards"])
    assert jit.names() == (["during"], "")


@pytest.mark.parametrize("clock", [(), ("-k", "mono"), ("-k", "boottime")])
def test_an_address_that_is_reused_is_named_as_of_each_samples_time(jit, clock):
    names = ["first", "second", "third"]
    steps = [step for name in names for step in (f"append={name}", "wait", "spin", "wait")]
    recorder = jit.start(*jit.words("perk", *clock, jit.program, *steps))
    for name in names:
        jit.wait_for_recorder(f" {name}\n".encode())
        for _ in "spin", "append":
            time.sleep(0.25)  # so that each has rounds of its own
            print(file=recorder.stdin, flush=True)
            recorder.stderr.readline()
    recorder.communicate()
    assert jit.names() == (names, "")


NONE = {"[unknown]"}
OLD = ("as=old", "write=old", "rest", "spin")


@pytest.mark.parametrize(
    "steps, old, new",
    [
        ("exec as=new write=new spin", {"old"}, {"new"}),
        ("exec as=new append=new spin", {"old"}, {"new"}),
        ("exec as=new write=old spin", {"old"}, {"old"}),
        ("exec as=new spin", {"old"}, NONE),
        ("as=new write=new rest spin", NONE, {"new"}),
        ("as=new write=old rest spin", {"old"}, {"old"}),
        ("as=new hold=new spin", NONE, NONE),
        ("fork as=new write=new rest spin", {"old"}, {"new"}),
        ("fork as=new spin", {"old"}, {"old"}),
        ("rest append=later rest fork fork as=new spin", {"old"}, {"later"}),
    ],
)
def test_what_happens_to_a_map_during_the_recording(jit, steps, old, new):
    jit.record("perk", *OLD, *steps.split())
    names, notes = jit.names_by_thread()
    assert names == {"old": old, "new": new}
    assert ("cannot tell which ran" in notes) == (old == NONE)


def test_a_childs_own_map_in_perfs_recording(jit):
    jit.record("perf", "write=parent", "spin", "fork", "write=child", "spin")
    assert jit.names() == (["parent", "child"], "")


def test_a_killed_recorder_leaves_the_times_of_the_map(jit):
    steps = (
        "write=gone",
        "wait",
        "write=old",
        "rest",
        "spin",
        "rest",
        "append=new",
        "rest",
        "spin",
    )
    recorder = jit.start(*jit.words("perk", jit.program, *steps, "rest", "wait"))
    jit.wait_for_recorder(b" gone\n")
    print(file=recorder.stdin, flush=True)
    assert recorder.stderr.readline() == "waiting\n"
    recorder.kill()
    recorder.communicate()
    assert jit.names()[0] == ["old", "new"]


def test_an_unlike_map_is_not_believed_once_the_process_is_gone(jit):
    jit.record_running("perk", "write=own", after=[]).communicate()
    jit.map.write_text("30000000 10 successor\n")
    assert jit.names() == (["own"], "")


@as_root
def test_two_processes_with_one_pid(jit):
    twice = jit.work.build("twice_with_one_pid.c")
    runs = [(jit.program, f"write={name}", "spin", "wait") for name in ("first", "second")]
    recorder = jit.start(*jit.words("perk", twice, *runs[0], "--", *runs[1]))
    jit.wait_for_recorder(b" first\n")
    print(file=recorder.stdin, flush=True)
    assert recorder.stderr.readline() == "ended\n"
    jit.wait_for_recorder(b"jit/%d\0" % jit.pid, times=4)  # listed at its start and at its end
    print(file=recorder.stdin, flush=True)
    assert recorder.stderr.readline() == f"pid {jit.pid}\n"
    jit.wait_for_recorder(b" second\n")
    recorder.communicate("\n")
    assert jit.names() == (["first", "second"], "")


@pytest.mark.parametrize("form", ["file", "compressed", "stream"])
def test_a_killed_recorder_leaves_the_map_in_the_recording(jit, form):
    words = jit.words("perk", *["-z"] * (form == "compressed"), *["-o", "-"] * (form == "stream"))
    with open(jit.work / ("perf.data" if form == "stream" else "log"), "wb") as output:
        steps = ("write=replaced and longer", "wait", "write=own", "rest", "spin", "wait")
        recorder = jit.start(*words, jit.program, *steps, stdout=output)
    jit.wait_for_recorder(b" replaced and longer\n")
    print(file=recorder.stdin, flush=True)
    assert recorder.stderr.readline() == "waiting\n"
    jit.wait_for_recorder(b" own\n")
    time.sleep(0.3)  # for a round with the samples
    recorder.send_signal(signal.SIGSTOP)
    jit.map.unlink()
    recorder.kill()
    recorder.communicate()
    assert jit.names()[0] == ["own"]
    jit.work.perk("inject", "-i", "perf.data", "-o", "sound.data")
    names, notes = jit.names(recording="sound.data")
    assert names == ["own"] and "never finished" in notes and notes.count("\n") == 1


def test_hundreds_of_processes(jit):
    loop = f"for i in $(seq 250); do {jit.program} write=early; done; {jit.program} write=own spin"
    for line in jit.work.run(*jit.words("perk", "sh", "-c", loop)).stderr.splitlines():
        jit.note_pid(line)
        jit.map.unlink()
    assert jit.names()[0][-1] == "own"


def test_perf_inject_takes_a_recording_with_a_map(jit):
    jit.record("perk", "write=own", "spin")
    jit.work.perf("inject", "-b", "-i", "perf.data", "-o", "copy.data")
    rows = [
        jit.work.perf("script", "-i", name, "-F", "ip,sym") for name in ("perf.data", "copy.data")
    ]
    assert rows[0].stdout == rows[1].stdout and " own\n" in rows[0].stdout
