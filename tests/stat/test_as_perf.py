"""The layouts and the recordings of `stat`, held against stock perf."""

import os
import random
import re
from pathlib import Path

import pytest
from support.models import ModelMachine

EVENTS = ["-e", "task-clock,page-faults,software/config=999,name=missing/"]
RECORD = ["stat", "record", "-o", "perf.data"]
SPLITS = ["-A", "--per-core", "--per-die", "--per-socket", "--per-node"]


@pytest.fixture(autouse=True)
def allowed(work):
    work.need_perf_events()


def machine_for(work, flags):
    """Whole CPUs are those of a model, which has the layout of this machine."""
    if "-a" not in flags:
        return work
    if os.geteuid():
        pytest.skip("needs root")
    model = ModelMachine(work, "skylake-server", "6.1")
    model.perk("list", "hw")
    system = Path(model.env["SYSFS_PATH"], "devices/system")
    for part in "cpu/cpu0", "cpu/cpu1", "node":
        (system / part).symlink_to(f"/sys/devices/system/{part}")
    return model


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if not line.startswith("perk: ")]


def shape(text):
    """Without what differs between runs: digits before the point, and the size of a rate."""
    text = re.sub(r"\( \+-.*% \)|^(perk: | *kernel\.).*\n", "", text, flags=re.M)
    text = re.sub(r"[\d.]+ \+- [\d.]+", "mean", text)
    text = re.sub(r"[KMG]/sec", "/sec", text)
    return lines(re.sub(r"\d", "0", re.sub(r"(?<![\w.])\d+", "0", text)))


@pytest.mark.parametrize("layout", [[], ["-x,"], ["-j"]])
@pytest.mark.parametrize(
    "flags", [[], ["-r2"], ["-I60000"], ["-a"], *(["-a", split] for split in SPLITS)]
)
def test_layout(work, layout, flags):
    words = [*layout, *flags, *EVENTS, "sleep", "0.01"]
    machine = machine_for(work, flags)
    expected = machine.perf("stat", *words).stderr
    assert shape(machine.perk("stat", *words).stderr) == shape(expected)


def test_detailed_events(work):
    ours, theirs = (run("stat", "-ddd", "-x,", "true").stderr for run in (work.perk, work.perf))
    names = [re.findall(r"^[^,]*,[^,]*,([^,:]+)", text, re.M) for text in (ours, theirs)]
    assert names[0][-12:] == names[1][-12:]


def counts(text):
    """perf's report has wrong figures for intervals, so this stops at the event's name."""
    return [line.split(" # ")[0] for line in lines(text) if line and "stats for" not in line]


@pytest.mark.parametrize("recorder", ["perf", "perk"])
@pytest.mark.parametrize(
    "flags, report_flags",
    [
        ([], []),
        (["-I10"], []),
        (["-t", os.getpid(), "--per-thread"], []),
        (["-a", "-A"], []),
        *((["-a"], [split]) for split in SPLITS[:4]),
    ],
)
def test_both_read_what_either_records(work, recorder, flags, report_flags):
    events = ["-e", "task-clock,page-faults"]
    getattr(machine_for(work, flags), recorder)(*RECORD, *flags, *events, "sleep", "0.03")
    expected = work.perf("stat", "report", *report_flags).stderr
    assert counts(work.perk("stat", "report", *report_flags).stderr) == counts(expected)


def test_a_report_repeats_what_was_printed(work):
    printed = work.perk(*RECORD, "-x,", "-I10", *EVENTS, "-eduration_time", "sleep", 0.03)
    assert work.perk("stat", "report", "-x,").stderr == printed.stderr


@pytest.mark.parametrize("recorder", ["perf", "perk"])
def test_pipes(work, recorder):
    command = ["echo", "noise"] if recorder == "perk" else ["true"]
    stream = getattr(work, recorder)("stat", "record", *EVENTS, *command, text=False).stdout
    ours, theirs = (
        run("stat", "report", "-i-", input=stream, text=False).stderr.decode()
        for run in (work.perk, work.perf)
    )
    assert "stats for 'pipe'" in ours
    assert counts(ours) == counts(theirs)


def test_a_failed_run_keeps_the_earlier_recording(work):
    (work / "perf.data").write_text("earlier")
    work.perk(*RECORD, "no-such-program", status=127)
    assert (work / "perf.data").read_text() == "earlier"


def test_says_what_a_file_lacks(work):
    work.perk(*RECORD, "true")
    assert "record with -a" in work.perk_error("stat", "report", "-A")
    work.perk("record", "-o", "perf.data", "true")
    assert "holds no counts" in work.perk_error("stat", "report")


def test_damage_never_crashes(work):
    sound = work.perk("stat", "record", "-o-", *EVENTS, "true", text=False).stdout
    chance = random.Random(1)
    for _ in range(100):
        damaged = bytearray(sound)
        for _ in range(3):
            damaged[-chance.randrange(1, 600)] = chance.choice([0, 1, 2, 255])
        done = work.perk("stat", "report", input=bytes(damaged), text=False, status=None)
        assert done.returncode in (0, 1)
