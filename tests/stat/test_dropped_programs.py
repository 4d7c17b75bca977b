"""A result that lacks a set-id program says so, and no other does."""

import json
import os
import shutil
import tempfile

import pytest

from support.tools import PERK, as_root, need

pytestmark = as_root
NOBODY = 65534
BUSY_SCRIPT = "for i in $(seq 60); do env true & env true; done; sleep 9 & kill -9 $!; wait"


@pytest.fixture
def set_id(work):
    work.need_perf_events()
    if os.statvfs(work.folder).f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores set-id bits")
    with open("/proc/sys/fs/suid_dumpable") as setting:
        if int(setting.read()) == 1:
            pytest.skip("with fs.suid_dumpable=1 the kernel keeps the events")
    program = shutil.copy(need("true"), work / "raised")
    os.chown(program, 0, NOBODY)
    os.chmod(program, 0o2755)
    return program


def test_stat_names_the_program(work, set_id):
    assert "counts are partial" in work.perk("stat", set_id).stderr
    said = work.perk("stat", "-r2", "sh", "-c", f"{set_id}; env true; env {set_id}").stderr
    assert "at the start of 'raised' (4 times), as" in said


def test_stat_keeps_up_with_many_programs(work, set_id):
    said = work.perk("stat", "sh", "-c", f"{BUSY_SCRIPT}; {set_id}").stderr
    assert "at the start of 'raised', as" in said


def test_stat_warns_in_the_form_of_its_lines(work, set_id):
    count, warning = work.perk("stat", "-x,", "-e", "task-clock", set_id).stderr.splitlines()
    assert "task-clock" in count and warning.startswith("# the counts are partial")
    lines = work.perk("stat", "-j", "-e", "task-clock", set_id).stderr.splitlines()
    assert "'raised'" in [json.loads(line) for line in lines][1]["warning"]


def test_stat_watches_a_process_that_it_attached_to(work, set_id):
    attach = f"{PERK} stat -p $$ -- sh -c 'echo >go; cat done'"
    script = f"mkfifo go done; {attach} & read line <go; {set_id}; echo >done; wait"
    assert "'raised'" in work.run("sh", "-c", script).stderr


def test_saved_counts_remember(work, set_id):
    work.perk(
        "stat", "record", "-o", "perf.data", "-e", "task-clock", "sh", "-c", f"{set_id}; true"
    )
    assert "'raised'" in work.perk("stat", "report").stderr
    assert "task-clock" in work.perf("stat", "report").stderr


def test_record_and_analysis_name_the_program(work, set_id):
    command = ("-e", "cpu-clock", "sh", "-c", f"env true; {set_id}; true")
    note = "the recording is partial: the kernel stopped measuring at the start of 'raised', as"
    assert note in work.perk("record", *command).stderr
    assert note in work.perk("script").stderr
    assert note in work.perk("top", "--stdio", *command).stderr
    assert note in work.perk("script", "-i", work.perf_record(*command, name="theirs")).stderr


def test_ordinary_programs_raise_no_alarm(work, set_id):
    os.chown(set_id, 0, 0)  # set-id to what it is anyway
    os.chmod(set_id, 0o6755)
    command = ("-e", "cpu-clock", "sh", "-c", f"{set_id}; {BUSY_SCRIPT}")
    theirs = work.perf_record("-m1", *command, name="theirs")
    for words in (("stat", *command), ("record", *command), ("script",), ("script", "-i", theirs)):
        assert "partial" not in work.perk(*words).stderr


def test_an_unreadable_program_is_noticed_by_a_user(work, set_id):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(need("true"), f"{folder}/unreadable")
        os.chmod(program, 0o711)
        nobody = (need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
        done = work.run(*nobody, shutil.copy(PERK, folder), "stat", program, status=None)
    if "permission denied" in done.stderr:
        pytest.skip("users may not count their own programs here")
    assert "'unreadable'" in done.stderr


def test_a_snapshot_names_the_programs_of_its_window(work, set_id):
    work.perk("record", "--last", "1000s", "sh", "-c", f"env true; {set_id}; env true")
    assert "at the start of 'raised', as" in work.perk("script").stderr
    work.perk("record", "--last", "100ms", "sh", "-c", f"{set_id}; sleep 0.3")
    assert "raised" not in work.perk("script").stderr
