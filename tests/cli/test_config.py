"""~/.perfconfig means what it means to perf, and a terminal gets a pager."""

import os
import pty
import re

import pytest

from support.accesses import Accesses
from support.perfdata import PerfData
from support.tools import PERK, ROOT, as_root

SETTINGS = """# mine
[report]
\tchildren = false ; for now
[annotate]
  objdump="a  b#c"\\
d
"""
LISTED = "report.children=false\nannotate.objdump=a  b#cd\n"


def configure(work, key, value):
    section, name = key.split(".")
    (work / ".perfconfig").write_text(f"[{section}]\n{name} = {value}\n")


@pytest.fixture(scope="module")
def recording(shared_work):
    shared_work.need_perf_events()
    program = shared_work.build("one_hot_function.c", "-O1", "-fno-omit-frame-pointer")
    shared_work.perk("record", "-g", "-e", "page-faults:u", "-c", "1", program, "1")
    return shared_work / "perf.data"


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_file_reads_as_in_perf_however_it_was_saved(work, start, newline):
    (work / ".perfconfig").write_text(SETTINGS)
    assert work.perf("config", "--list").stdout == LISTED
    (work / ".perfconfig").write_bytes((start + SETTINGS.replace("\n", newline)).encode())
    done = work.perk("config")
    assert (done.stdout, done.stderr) == (LISTED, "")


def test_setting_keeps_the_other_lines_and_perf_reads_it(work):
    (work / ".perfconfig").write_text(SETTINGS)
    done = work.perk("config", "report.children=true", "colors.top=red, #1")
    assert done.stderr.count("has no effect") == 1
    assert (work / ".perfconfig").read_text().startswith(SETTINGS.replace("false", "true"))
    for tool in (work.perf, work.perk):
        shown = tool("config", "report.children", "colors.top").stdout
        assert shown == "report.children=true\ncolors.top=red, #1\n"
    before = (work / ".perfconfig").read_text()
    assert "SECTION.NAME" in work.perk_error("config", "report.children=false", "children=true")
    assert (work / ".perfconfig").read_text() == before


@pytest.mark.parametrize(
    "key, value, flag, override",
    [
        ("report.children", "off", "--no-children", "--children"),
        ("report.sort_order", "dso", "--sort=dso", None),
        ("report.percent-limit", "20", "--percent-limit=20", None),
        ("call-graph.print-type", "flat", "-gflat", "-ggraph"),
        ("call-graph.order", "callee", "-gcallee", "-gcaller"),
    ],
)
def test_a_setting_is_a_flag_that_the_user_s_override(work, recording, key, value, flag, override):
    def report(*flags):
        return work.perk("report", "-i", recording, *flags).stdout

    usual, flagged = report(), report(flag)
    configure(work, key, value)
    assert report() == flagged != usual
    assert not override or report(override) == usual


@pytest.mark.parametrize(
    "command, key, value, flags",
    [
        ("report", "report.children", "false", ["-qt,"]),
        ("diff", "diff.compute", "ratio", ["--field-separator", ","]),
    ],
)
def test_columns_for_programs_follow_settings_only_as_perf(
    work, recording, command, key, value, flags
):
    for name in ("perf.data", "perf.data.old"):
        (work / name).symlink_to(recording)
    (work / "perf").symlink_to(PERK)

    def outputs():
        return [work.run(tool, command, *flags).stdout for tool in (PERK, work / "perf")]

    usual = outputs()
    configure(work, key, value)
    assert [old == new for old, new in zip(usual, outputs())] == [True, False]


def test_each_setting_names_a_flag_that_its_commands_have(work):
    table = (ROOT / "src/cli/config.c").read_text()
    rows = re.findall(r'\{"(\S+\.\S+)", "(.*?)", "(--.*?)"(?:, "(.*?)")?\}', table)
    assert len(rows) > 20
    for key, commands, flag, _ in rows:
        assert f"`{key}`" in (ROOT / "docs/config.md").read_text()
        for command in commands.split():
            assert "flag" not in work.perk(command, flag, "--help", status=None).stderr, key


def test_a_style_of_call_graphs_needs_no_stacks(work):
    data = PerfData()
    data.sample(data.add_event(), 7, 0x1000)
    data.write(work / "perf.data")
    configure(work, "call-graph.order", "callee")
    assert "100.00%" in work.perk("report").stdout


def test_the_mode_of_stacks_is_for_g_alone(work):
    def attr(*flags):
        work.perk("record", "-e", "cpu-clock:u", *flags, "true")
        return work.perf("evlist", "-v").stdout

    work.need_perf_events()
    work.perk("config", "call-graph.record-mode=dwarf", "call-graph.dump-size=4096")
    assert "sample_stack_user: 4096" in attr("-g")
    assert "CALLCHAIN" not in attr()
    assert "STACK_USER" not in attr("-g", "--call-graph", "fp")


def test_a_bad_value_names_its_file_and_key(work):
    configure(work, "report.children", "maybe")
    assert ".perfconfig: report.children: 'maybe'" in work.perk_error("report")
    work.perk("report", "--help", env={"PERF_CONFIG": "/dev/null"})
    (work / ".perfconfig").write_text(SETTINGS, encoding="utf-16")
    assert "save it as UTF-8" in work.perk_error("report")


@as_root
def test_another_user_s_file_is_left_out(work):
    configure(work, "report.children", "false")
    os.chown(work / ".perfconfig", 65534, 65534)
    done = work.perk("config")
    assert done.stdout == "" and "another user" in done.stderr


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends[1]
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    "words, setting, is_paged",
    [
        ("evlist", "true", True),
        ("evlist", "false", False),
        ("--no-pager evlist", "true", False),
        ("-p evlist", "false", True),
        ("script -F event", "false", True),
        ("version", "true", False),
    ],
)
def test_a_terminal_gets_a_pager_which_perk_waits_for(work, terminal, words, setting, is_paged):
    data = PerfData()
    data.sample(data.add_event(), 7, 0x1000)
    data.write(work / "perf.data")
    configure(work, "pager.evlist", setting)
    environment = {"TERM": "xterm", "PAGER": "exec 2>&-; sleep 0.1; cat >paged"}

    piped = work.perk(*words.split(), env=environment).stdout
    assert not (work / "paged").exists()
    work.perk(*words.split(), env=environment, stdout=terminal)
    assert (work / "paged").exists() == is_paged
    assert not is_paged or (work / "paged").read_text() == piped


@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_reports_on_memory_are_paged_unless_that_is_turned_off(work, terminal, command):
    data = Accesses()
    data.access("near", 0x2000, 0x1000, 7)
    data.write(work / "perf.data")
    words, environment = (command, "report", "--stdio"), {"TERM": "xterm", "PAGER": "cat >paged"}

    work.perk(*words, env=environment, stdout=terminal)
    assert (work / "paged").read_text() == work.perk(*words).stdout
    (work / "paged").unlink()
    configure(work, f"pager.{command}", "false")
    work.perk(*words, "--stats" if command == "c2c" else "-q", env=environment, stdout=terminal)
    assert not (work / "paged").exists()


def test_a_missing_pager_does_not_pass_for_success(work, terminal):
    environment = {"TERM": "xterm", "PERF_PAGER": "cat >/dev/null; ./none"}
    assert "--no-pager" in work.perk_error("-p", "version", env=environment, stdout=terminal)
