"""Help and usage errors, for every command there is."""

import re
import resource

import pytest

from support.tools import ROOT

DEFINED = re.findall(r"^COMMAND\((\w+)\)", (ROOT / "src/cli/commands.def").read_text(), re.M)
COMMANDS = [name.replace("_", "-") for name in DEFINED]
WITHOUT_FLAGS = {"doctor", "sched", "lock", "kmem", "mem", "c2c", "data", "check"}
USAGE_ERROR = 129
REFUSED_BEFORE_A_COMMAND = "--debug --debugfs-dir --exec-path --html-path --list-cmds".split()
WITHOUT_SUBSTITUTE = {
    *("--insn-stat", "--tool_stats", "--type-stat"),  # figures on perf's own work
    *("--record-tpebs", "--tpebs-mode"),
    *("-J", "--inject-delay"),
    "--exclude-buildids",
}


def listed_flags(help_text):
    rows = re.findall(r"^  (?:(-\w)(?:, |\b)|    (?=--))(--[\w-]+)?", help_text, re.M)
    return [flag for row in rows for flag in row if flag]


@pytest.mark.parametrize("words", [[], ["help"], ["--help"], ["-h"], ["--no-pager", "help"]])
def test_the_overview_lists_every_command(work, words):
    assert re.findall(r"^  ([\w-]+) ", work.perk(*words).stdout, re.M) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_three_spellings_and_lists_each_flag_once(work, command):
    text = work.perk(command, "--help").stdout
    assert text.startswith(f"usage: perk {command} ")
    assert work.perk(command, "-h").stdout == work.perk("help", command).stdout == text
    flags = listed_flags(text)
    assert len(flags) == len(set(flags))
    assert bool(flags) == (command not in WITHOUT_FLAGS)


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - WITHOUT_FLAGS))
def test_a_mistyped_flag_gets_the_nearest(work, command):
    flag = max(listed_flags(work.perk(command, "--help").stdout), key=len)
    done = work.perk(command, flag + "q", status=USAGE_ERROR)
    assert done.stderr == f"perk: unknown flag {flag}q; did you mean '{flag}'?\n"
    assert done.stdout == ""


@pytest.mark.parametrize("command", sorted({"record", "report", "script"} & set(COMMANDS)))
def test_each_flag_of_perf_is_supported_or_refused_by_name(work, command):
    usage = work.perf(command, "-h", status=None)
    rows = re.findall(r"^    (?:(-\w)(?:, |\b)|    (?=--))(--[\w-]+)?", usage.stderr, re.M)
    flags = [flag for row in rows for flag in row if flag]
    assert len(flags) > 50
    # --help ends the run before the command starts, even if the flag takes one as its value.
    answers = {f: work.perk(command, f, "--help", "--help", status=None).stderr for f in flags}
    assert [flag for flag in flags if "unknown flag" in answers[flag]] == []


def test_a_mistyped_command_gets_the_nearest(work):
    assert "did you mean 'version'?" in work.perk_error("verison")
    assert "perf's command 'kvm' is not supported" in work.perk_error("kvm", "record")
    assert "perk export" in work.perk_error("timechart", "record")
    assert "perk sched record" in work.perk_error("sched", "replay")
    assert "'perk --help' lists the commands" in work.perk_error("help", "zzzzzz")


@pytest.mark.parametrize("command", "bench daemon ftrace iostat kvm kwork test".split())
def test_a_command_that_only_perf_has_names_a_substitute(work, command):
    assert re.search("is not supported; .*perk ", work.perk_error(command))


def test_a_flag_that_only_perf_has_names_a_substitute(work):
    assert "--to-json" in work.perk_error("data", "convert", "--to-ctf", "x")
    assert "TRACEFS_PATH" in work.perk_error("--debugfs-dir", "x", "list")
    for flag in ("-g", "--group"):
        assert "in braces" in work.perk_error("stat", flag, "true")
    assert "perk doctor" in work.perk_error("--debug", "verbose=1", "list")


def refused_flags():
    """Each flag in an `.unsupported` list, after the words of its command."""
    for path in sorted((ROOT / "src/cli/commands").iterdir()):
        text = path.read_text()
        for found in re.finditer(
            r'(?:\.unsupported =|_UNSUPPORTED_FLAGS \\)((?:\s*"[^"]*")+)', text
        ):
            names = re.findall(r'\.name = "(.*?)"', text[: found.start()])
            command = (
                names[-1] if names else {"record.h": "record", "stat.c": "stat report"}[path.name]
            )
            yield from ((*command.split(), flag) for flag in found[1].replace('"', "").split())


def test_every_refusal_names_a_substitute(work):
    answers = {words: work.perk_error(*words, "--help") for words in refused_flags()}
    assert len(answers) > 40 and all("is not supported; " in text for text in answers.values())
    general = {words[-1] for words, text in answers.items() if "use perf itself" in text}
    assert general == WITHOUT_SUBSTITUTE

    answers = [*answers.values(), *map(work.perk_error, REFUSED_BEFORE_A_COMMAND)]
    rows = re.findall(
        r'^    \{"-[\w-]+",\s+"(.*)"\},', (ROOT / "src/cli/flags.c").read_text(), re.M
    )
    assert rows and [row for row in rows if not any(row in text for text in answers)] == []


def test_an_alias_has_the_flags_of_its_original(work):
    for name in ("record", "script"):
        text = work.perk("sched", name, "--help").stdout
        assert text.startswith(f"usage: perk sched {name} ")
        assert listed_flags(text) == listed_flags(work.perk(name, "--help").stdout)


def test_a_stray_word_is_refused(work):
    assert "unexpected argument 'x'" in work.perk("version", "x", status=USAGE_ERROR).stderr


def test_control_characters_in_a_message_stay_text(work):
    assert "--\\x1b[2J" in work.perk_error("version", "--\x1b[2J")


def test_a_failed_write_is_an_error(work):
    with open("/dev/full", "w") as full:
        assert "standard output: No space left" in work.perk_error("--help", stdout=full)


def test_a_limit_on_file_size_is_an_error(work):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    with open(work / "out", "w") as out:
        assert "File too large" in work.perk_error("--help", stdout=out, preexec_fn=limit)


def test_an_empty_output_name_is_refused_before_the_run(work):
    assert "name is empty" in work.perk_error("stat", "-o", "", "touch", "ran")
    assert not (work / "ran").exists()


def test_the_version_is_the_project_s(work):
    version = re.search(r"perk VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert work.perk("--version").stdout == f"perk version {version}\n"
    assert "libiberty" in work.perk("version", "--build-options").stdout
