"""Vendors' tables as the commands meet them: named by the user, or asked of an installed perf."""

import json
import shutil

import pytest

from support.sysfs import add_pmu, make_sysfs
from support.tools import PERK, SEARCH_PATH, need_library

LONG = "word " * 13 + "and one, two"
METRIC = {"MetricName": "acme_rate", "MetricExpr": "acme.ticks / 2", "BriefDescription": LONG}
TICKS = {"Unit": "acme", "Topic": "time", "EventName": "acme.ticks", "BriefDescription": "Ticks"}
# In the form of perf 7.2's `list --json`.
LISTING = [
    TICKS | {"EventType": "Kernel PMU event", "Encoding": "acme/config=1,period=100000/"},
    {"Unit": "msr", "EventName": "msr/tsc/", "EventType": "Kernel PMU event", "Encoding": "msr//"},
    {"EventName": "rNNN", "EventType": "Raw event descriptor"},
    METRIC | {"MetricGroup": "AcmeB", "Unit": "default_core"},
    METRIC | {"MetricGroup": "AcmeA", "Unit": "default_core"},
]


@pytest.fixture(autouse=True)
def machine(work):
    """Its PMU acme is the kernel's software one, so that its events can be counted."""
    need_library("Jansson")
    work.environment |= make_sysfs(work / "sys")
    add_pmu(work / "sys", "acme", 1)
    (work / "listing.json").write_text(json.dumps(LISTING))


def install_perf(work, folder="bin", version="7.2", lists="cat listing.json"):
    """Puts a script first on the PATH, which notes how it was called."""
    script = work / folder / "perf"
    script.parent.mkdir()
    script.write_text(
        f'#!/bin/sh\necho "{folder} $1" >> calls\n'
        f'if [ "$1" = list ]; then {lists}; else echo "perf version {version}"; fi\n'
    )
    script.chmod(0o755)
    work.environment["PATH"] = f"{script.parent}:{work.environment['PATH']}"


def test_record_takes_tables_from_the_environment(work):
    work.need_perf_events()
    env = {"PERK_EVENT_TABLES": "listing.json"}
    work.perk("record", "-e", "acme.ticks:u", "-c", "50000", "true", env=env)
    listed = work.perf("evlist", "-v").stdout
    assert "acme.ticks:u: type: 1," in listed and "config: 0x1," in listed and " 50000," in listed


def test_record_takes_the_tables_period_unless_given_a_rate(work):
    work.need_perf_events()
    env = {"PERK_EVENT_TABLES": "listing.json"}
    work.perk("record", "-e", "acme.ticks:u", "true", env=env)
    assert " 100000," in work.perf("evlist", "-v").stdout
    work.perk("record", "-e", "acme.ticks:u", "-F", "99", "true", env=env)
    assert "sample_freq=99" in work.perf("evlist", "-F").stdout


def test_stat_takes_tables_that_follow_the_event(work):
    work.need_perf_events()
    words = ("stat", "-x,", "-e", "acme.ticks:u", "--metric-file", "listing.json", "true")
    assert ",acme.ticks:u," in work.perk(*words).stderr


def test_perf_is_asked_once_and_only_for_an_unknown_name(work):
    work.need_perf_events()
    install_perf(work)
    work.perk("stat", "-e", "task-clock:u,software/config=1/u", "true")
    work.perk("list", "sw", "pmu", "sched:sched_switch")
    assert "unknown" in work.perk_error(
        "stat", "-e", "acme.ticks", "true", env={"PERK_EVENT_TABLES": ""}
    )
    assert not (work / "calls").exists()

    said = work.perk("stat", "-x,", "-e", "acme.ticks:u,acme/acme.ticks/u", "true").stderr
    assert all(float(line.split(",")[0]) > 0 for line in said.splitlines())
    assert (work / "calls").read_text() == "bin --version\nbin list\n"


def test_perk_is_not_taken_for_perf(work):
    install_perf(work)
    install_perf(work, "wrapper", version="7.2 (perk 9.0)")
    (work / "link").mkdir()
    (work / "link/perf").symlink_to(PERK)
    (work / "perf").symlink_to(shutil.which("false", path=SEARCH_PATH))
    env = {"PATH": f":{work / 'link'}:{work.environment['PATH']}"}
    assert "acme.ticks" in work.perk("list", "acme", env=env).stdout
    assert (work / "calls").read_text() == "wrapper --version\nbin --version\nbin list\n"


def test_perf_may_know_a_mask_that_libpfm4_refuses(work):
    work.need_perf_events()
    install_perf(work, lists="sed s/acme.ticks/inst_retired.newer/ listing.json")
    work.perk("stat", "-e", "inst_retired.newer:u", "true", env={"LIBPFM_FORCE_PMU": "skl"})


def test_a_perf_that_prints_no_json_stops_nothing(work):
    install_perf(work, lists="echo usage")
    done = work.perk("list", "task-clock")
    assert "task-clock" in done.stdout and "perf list --json:1:" in done.stderr


def test_events_of_present_pmus_are_listed(work):
    events = [
        {"EventName": "ACME.A", "EventCode": "0x12", "UMask": "2", "BriefDescription": "A\x1b[m."},
        {"EventName": "ACME.B", "EventCode": "3", "Unit": "iMC", "PublicDescription": "B"},
        {"EventName": "ACME.OLD", "EventCode": "4", "Deprecated": "1"},
        {"EventName": "ACME.ABSENT", "EventCode": "5", "Unit": "CHA"},
    ]
    (work / "some-topic.json").write_text(json.dumps(events))

    def listed(*words, file="some-topic.json"):
        return work.perk("list", "--metric-file", file, *words, "acme.*").stdout

    assert listed("--raw-dump").split() == ["acme.a", "acme.b"]
    assert listed("--raw-dump", "--deprecated", "--unit", "cpu").split() == ["acme.a", "acme.old"]
    assert "[A\\x1b[m]\n        cpu/event=0x12,umask=2/\n" in listed("--details")
    assert "[B. Unit: uncore_imc]\n        uncore_imc/event=3/\n" in listed("--details")
    (work / "again.json").write_text(listed("--json"))
    assert json.loads(listed("--json"))[0]["Topic"] == "some topic"
    assert listed("--json", file="again.json") == listed("--json")


def test_metrics_are_listed_as_perf_does(work):
    def listed(*words):
        return work.perk("list", "--metric-file", "listing.json", *words).stdout

    entry = f"  acme_rate\n       [{'word ' * 13}and\n        one,two]\n"
    assert listed("acme_r") == f"\nMetric Groups:\n\nAcmeA:\n{entry}\nAcmeB:\n{entry}"
    assert listed("metric").startswith("\nMetrics:\n\n")
    assert f"{entry}       [acme.ticks / 2]\n" in listed("--details", "metric")
    assert "\nAcmeA\nAcmeB\n" in listed("metricgroup")
    assert listed("--raw-dump", "metric").split().count("acme_rate") == 1
    assert {"AcmeA", "AcmeB"} <= set(listed("--raw-dump", "metricgroup").split())
    assert json.loads(listed("--json", "acme_r")) == [LISTING[-1], LISTING[-2]]
