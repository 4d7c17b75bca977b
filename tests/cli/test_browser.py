"""The terminal browser, driven through tmux on recordings whose stacks are known."""

import os
import random
import re
import shlex
import signal
import time

import pytest

from support.flames import AWKWARD_NAMES, FIELDS
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, MISC_USER, PerfData, Sample
from support.tmux import Terminal
from support.tools import PERK, ROOT, need, need_library

PID, KERNEL_START, GROUP_FEATURE = 700, 0xFFFFFFFF81000000, 17
COLOUR = re.compile(r"\x1b\[(\d+;)*([34][0-8]|9[0-7])(;\d+)*m")

# Thread, then functions from the outermost, and the period. They add up to 1000.
STACKS = {
    ("app", "main", "parse", "lib_alloc"): 200,
    ("app", "main", "parse"): 90,
    ("app", "main", "walk", "walk", "walk"): 260,
    ("app", "main", "walk", "lib_alloc"): 150,
    ("app", "main", "sys_read"): 40,
    ("app", "main"): 60,
    ("helper", "start", "lib_alloc"): 200,
}


@pytest.fixture
def terminal(work):
    need_library("ncursesw")
    with Terminal(work, 80, 24) as opened:
        yield opened


def assemble(work, name, functions):
    """A library with 16 bytes for each function. Returns their offsets."""
    source = b".text\n"
    for function in functions:
        quoted = b'"' + os.fsencode(function).replace(b"\\", b"\\\\").replace(b'"', b'\\"') + b'"'
        source += b".type %s, %%function\n%s:\n.fill 16\n.size %s, 16\n" % (quoted, quoted, quoted)
    (work / "code.s").write_bytes(source + b"the_end:\n.byte 0\n")
    library = work.build(work / "code.s", "-shared", "-nostdlib", name=name)
    end = re.search(r"(\w+) t the_end", work.run(need("nm"), library).stdout)[1]
    return {each: int(end, 16) - 16 * (len(functions) - i) for i, each in enumerate(functions)}


def record(work, *events, grouped=False, callers=True):
    """Functions called lib_* are in a library, and sys_* in the kernel."""
    events = events or [STACKS]
    names = list(dict.fromkeys(name for stacks in events for stack in stacks for name in stack[1:]))
    data = PerfData()
    fields = FIELDS | Sample.CALLCHAIN if callers else FIELDS
    for config, name in enumerate(["cpu-clock", "task-clock"][: len(events)]):
        data.add_event(name, fields, config=config)
    if grouped:
        group = data.string("{anon_group}") + data.pack("II", 0, len(events))
        data.features[GROUP_FEATURE] = data.pack("I", 1) + group

    addresses, threads = {"sys_read": KERNEL_START + 16}, {}
    symbols = ["T _text", "T sys_read", "T _etext"]
    (work / "kallsyms").write_text(
        "".join(f"{KERNEL_START + 16 * i:x} {symbol}\n" for i, symbol in enumerate(symbols))
    )
    data.mmap(-1, KERNEL_START, 48, "[kernel.kallsyms]_text", KERNEL_START, misc=MISC_KERNEL)
    data.comm(PID, "app")
    for base, binary, in_library in (0x10000000, "prog", False), (0x20000000, "lib.so", True):
        own = [n for n in names if n.startswith("lib_") == in_library and n != "sys_read"]
        addresses |= {name: base + at for name, at in assemble(work, binary, own).items()}
        data.mmap2(PID, base, 0x1000000, work / binary)

    for event, stacks in zip(data.events, events):
        for (thread, *functions), period in stacks.items():
            if thread not in threads:
                threads[thread] = PID + len(threads)
                data.comm(PID, thread, tid=threads[thread])
            ip, *rest = (addresses[name] + 4 for name in reversed(functions))
            in_kernel = ip > KERNEL_START
            chain = [CONTEXT_KERNEL, ip, CONTEXT_USER] if in_kernel else [CONTEXT_USER, ip]
            misc = MISC_KERNEL if in_kernel else MISC_USER
            details = {"tid": threads[thread], "period": period, "misc": misc}
            data.sample(event, PID, ip, callchain=chain + rest, **details)
    data.write(work / "perf.data")
    return data


def browse(terminal, *flags, **options):
    terminal.start(PERK, "report", "--kallsyms", "kallsyms", *flags, **options)
    return terminal.wait_for(r"\? keys")


def in_shell(terminal, line):
    terminal.start("sh", "-c", line.format(perk=shlex.quote(str(PERK))))


def entries(text):
    """The words of each line that starts with a number."""
    lines = (re.match(r"[+-]? +(\d.*)", line) for line in text.splitlines())
    return [line[1].split() for line in lines if line and " of " not in line[1]]


def wait_for_lines(terminal, *lines):
    """Waits for lines that follow each other, with any spaces between their words."""
    patterns = (" *" + " +".join(map(re.escape, line.split())) + " *" for line in lines)
    return terminal.wait_for("^" + "\n".join(patterns) + "$")


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--no-children -n --show-total-period",
        "--sort tid,dso",
        "-s sym --percent-limit 25",
        "-F overhead,sym,sample --no-children",
        "-c helper -s dso,sym",
        "-c helper --percentage relative",
        "-p parse -x --no-children -g none",
    ],
)
def test_entries_are_those_of_the_text(work, terminal, flags):
    record(work)
    text = work.perk("report", "--kallsyms", "kallsyms", *flags.split(), "-g", "none").stdout
    terminal.size = 130, 24
    browse(terminal, *flags.split())
    assert entries(text)
    terminal.wait_until(lambda: entries(terminal.screen()) == entries(text), text)
    terminal.press("q")
    assert terminal.wait_for_exit() == 0


def test_call_graphs_open_and_close(work, terminal):
    record(work)
    browse(terminal)
    wait_for_lines(terminal, "+ 80.00% 6.00% app prog [.] main")
    terminal.press("Enter")
    wait_for_lines(terminal, "- 80.00% main", "+ 41.00% walk", "+ 29.00% parse", "4.00% sys_read")
    terminal.press("Down", "Down", "+")
    wait_for_lines(terminal, "- 41.00% walk", "+ 26.00% walk", "15.00% lib_alloc")
    terminal.press("C")
    terminal.wait_for(without="^ *-")
    terminal.wait_for_selection(r"\[.\] main")
    terminal.press("e")
    wait_for_lines(terminal, "- 26.00% walk", "walk", "15.00% lib_alloc", "- 29.00% parse")
    terminal.press("E", "End")
    terminal.wait_for("^-.*sys_read")


@pytest.mark.parametrize(
    "words, expected",
    [
        ("callee", ["- 35.00% lib_alloc", "+ 20.00% parse", "+ 15.00% walk"]),
        ("fractal", ["- 100.00% lib_alloc", "+ 57.14% parse", "+ 42.86% walk"]),
        ("period,caller", ["- 350 main", "+ 200 parse", "+ 150 walk"]),
        ("count,16", ["- 2 lib_alloc", "- 1 parse", "main", "+ 26.00% app prog [.] walk"]),
    ],
)
def test_call_graph_flags_take_effect(work, terminal, words, expected):
    record(work)
    browse(terminal, "--no-children", "-g", words)
    terminal.press("Enter")
    wait_for_lines(terminal, *expected)


def test_callers_and_callees(work, terminal):
    record(work)
    browse(terminal)
    terminal.press("Down", "c")
    terminal.wait_for(
        r"Called by\n +26.00% +63.41% .* walk .*\n +41.00% +100.00% .* main ",
        r"41.00% +100.00% +walk +prog\n +26.00% +63.41% .* in its own code",
        r"Calls\n +26.00% +63.41% .* walk .*\n +15.00% +36.59% .* lib_alloc +lib.so",
    )
    terminal.press("End", "Enter")
    terminal.wait_for_selection(r"55.00% +100.00% +lib_alloc")
    terminal.wait_for(r"15.00% .* walk .*\n +20.00% .* start .*\n +20.00% .* parse ", "No callees")
    terminal.press("Left")
    terminal.wait_for_selection("36.59%.*lib_alloc")
    terminal.press("q")
    terminal.wait_for_selection(r"\[.\] walk")


def test_search_follows_the_typing(work, terminal):
    record(work)
    browse(terminal)
    terminal.type("/al")
    terminal.wait_for("3 of 7 entries match", "walk", "lib_alloc", without="main")
    terminal.type("lx")
    terminal.press("BSpace", "Enter")
    terminal.wait_for("2 of 7 entries match 'all'", "35.00% +35.00%", without="walk|Search:")
    terminal.type("/ALL")
    terminal.wait_for("0 of 7")
    terminal.press("Escape")
    terminal.wait_for("2 of 7")
    terminal.press("Escape")
    terminal.wait_for("main", without="match")


def test_zooming(work, terminal):
    record(work)
    browse(terminal)
    terminal.press("d")
    terminal.wait_for("in prog", "80.00% +6.00%.*main", without="lib_alloc|sys_read")
    terminal.press("d", "k")
    terminal.wait_for("1 sample .*in the kernel", r"4.00%.*\[k\] sys_read", without="main")
    terminal.press("Left", "T")
    terminal.wait_for(r"80.00% +app \(700\)", r"20.00% +helper \(701\)")
    terminal.press("End", "Enter")
    terminal.wait_for(r"thread helper \(701\)", "20.00% +20.00%.*lib_alloc", without="main")
    terminal.press("F")
    terminal.wait_for("relative", "100.00% +100.00%.*lib_alloc")
    terminal.press("t", "Home", "m")
    terminal.wait_for("Zoom into thread app")
    terminal.press("Down", "Down", "Enter")
    terminal.wait_for("6 samples .*thread app", "100.00% +7.50%.*main", without="helper")


def test_order_and_limit(work, terminal):
    record(work)
    browse(terminal)
    terminal.press("o")
    terminal.wait_for_selection("35.00% +35.00%.*lib_alloc")
    terminal.press("L", "x", "Enter")
    terminal.wait_for("'x' is not a percentage")
    terminal.press("L", "3", "0", "Enter")
    terminal.wait_for("30% and more", r"Symbol\n.*lib_alloc\n.*walk\n.*main\n\n")


@pytest.mark.parametrize("grouped", [False, True])
def test_switching_events(work, terminal, grouped):
    record(work, STACKS, {("app", "parse"): 3, ("app", "walk"): 1}, grouped=grouped)
    assert "7 samples of cpu-clock" in browse(terminal, "--no-children")
    terminal.press("1" if grouped else "Tab")
    terminal.wait_for("2 samples of task-clock")
    terminal.wait_for_selection(r"9.00% +75.00%.*parse" if grouped else r"^\+ +75.00%.*parse")
    terminal.press("g")
    terminal.wait_for("75.00%, self 75.00%")
    terminal.press("BTab")
    terminal.wait_for("cpu-clock", "helper")


def test_flame_graph(work, terminal):
    record(work)
    terminal.size = 100, 24
    browse(terminal, env={"NO_COLOR": "1"})
    terminal.press("g")

    def row(*frames):
        return "".join(f"[{name:{width - 2}}]" for name, width in frames)

    rows = [
        row(("all", 100)),
        row(("app", 80), ("helper", 20)),
        row(("main", 80), ("start", 20)),
        row(("walk", 41), ("parse", 29), ("", 4)) + " " * 6 + row(("lib_alloc", 20)),
        row(("walk", 26), ("lib_alloc", 15), ("lib_alloc", 20)),
        row(("walk", 26)),
    ]
    terminal.wait_for(re.escape("\n".join(rows)), "80.00%, self 6.00%, 6 samples")
    terminal.press("Down", "Right", "Enter")
    terminal.wait_for(re.escape(row(("parse", 100)) + "\n" + row(("lib_alloc", 69))))
    terminal.press("Escape")
    terminal.wait_for("helper")
    terminal.type("/alloc")
    terminal.press("Enter", "n")
    terminal.wait_for("55.00% match 'alloc'", "20.00%, self 20.00%, 1 sample +lib.so")
    assert not COLOUR.search(terminal.screen(styles=True))


def test_colour_is_the_default(work, terminal):
    record(work)
    browse(terminal)
    assert COLOUR.search(terminal.screen(styles=True))


def test_a_recording_without_stacks(work, terminal):
    record(work, callers=False)
    browse(terminal)
    terminal.press("+")
    terminal.wait_for("no call graph", without="Children")
    terminal.press("Enter")
    terminal.wait_for("Zoom into lib.so")
    terminal.press("c")
    terminal.wait_for("No callers", "55.00% +100.00% +lib_alloc")


@pytest.fixture
def annotated(work):
    need_library("Capstone")
    if os.uname().machine != "x86_64":
        pytest.skip("this needs an assembler for x86")
    (work / "loop.s").write_text(
        ".type outer, @function\nouter:\nxor %eax, %eax # clear\n1: inc %eax\ncall inner\n"
        "jne 1b\nret\n.size outer, .-outer\n.type inner, @function\ninner:\nhlt\nret\n"
        ".size inner, .-inner\n"
    )
    path = work.build(work / "loop.s", "-shared", "-nostdlib", "-g", "-Wl,--build-id")
    start = int(re.search(r"(\w+) t outer", work.run(need("nm"), path).stdout)[1], 16)
    data = PerfData()
    event = data.add_event()
    data.mmap2(PID, 0x400000, 0x100000, path)
    for offset, period in (2, 10), (9, 15), (9, 15), (12, 10):
        data.sample(event, PID, 0x400000 + start + offset, period=period)
    data.write(work / "perf.data")


def test_annotation(terminal, annotated):
    terminal.start(PERK, "report")
    terminal.wait_for("outer")
    terminal.press("a")
    terminal.wait_for("outer +80.00%, 3 samples", "# clear", "25.00 ┌→.*incl")
    terminal.wait_for_selection("75.00 └─.*jne")
    terminal.press("Enter")
    terminal.wait_for_selection("25.00.*incl")
    terminal.press("s", "o", "t", "t", "Tab")
    terminal.wait_for("Samples", "31 c0 +xorl", without="# clear")
    terminal.wait_for_selection("^ +2 .*jne")
    terminal.type("/call")
    terminal.press("Enter", "Enter")
    terminal.wait_for("inner +20.00%", "hlt")
    terminal.press("Down", "Enter", "H")
    terminal.wait_for_selection("jne")
    terminal.press("q", "q")
    assert terminal.wait_for_exit() == 0


def test_annotate_opens_the_function(terminal, annotated):
    terminal.start(PERK, "annotate", "inner", "--percent-type", "global-period")
    terminal.wait_for_selection("20.00.*hlt")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0


def test_annotate_starts_at_the_hottest_function(terminal, annotated):
    terminal.start(PERK, "annotate", "-M", "intel")
    terminal.wait_for("inc +eax")
    terminal.press("Left")
    terminal.wait_for(r"80.00%.*outer\n +20.00%.*inner")


def test_report_takes_the_flags_of_annotation(work, terminal, annotated):
    assert "for annotation" in work.perk_error("report", "-M", "intel")
    terminal.start(PERK, "report", "-M", "intel", "--no-source")
    terminal.wait_for("outer")
    terminal.press("a")
    terminal.wait_for("inc +eax", without="# clear")


def test_annotate_explains_an_unknown_function(terminal, annotated):
    terminal.start(PERK, "annotate", "inne")
    assert terminal.wait_for_exit() == 1
    terminal.wait_for("did you mean 'inner'")


def test_code_that_cannot_be_had_is_explained(work, terminal):
    record(work)
    browse(terminal)
    terminal.press("k", "a")
    terminal.wait_for("cannot annotate sys_read|Capstone")


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_hostile_names_stay_text(work, terminal, locale):
    functions = {"\x1b]0;owned\x07": r"\x1b]0;owned\x07", "a\u202eb\x9b": r"a\xe2\x80\xaeb\xc2\x9b"}
    record(work, {(name, *functions): 1 for name in AWKWARD_NAMES})
    shown = list(AWKWARD_NAMES.values())
    if locale == "C":
        shown[-1] = r"gr\xc3\xb6\xc3\x9fe \xe6\x97\xa5\xe6\x9c\xac"
    terminal.size = 400, 24
    browse(terminal, env={"LC_ALL": locale})
    expected = [re.escape(name) for name in (*shown, *functions.values())]
    screen = terminal.wait_for(*expected)
    columns = {line.replace("日本", "4444").index(" prog ") for line in screen.split("\n")[2:16]}
    assert len(columns) == 1
    terminal.press("g")
    terminal.wait_for("all", *expected, without="Children")
    terminal.press("q", "T")
    terminal.wait_for(*(rf"{re.escape(name)} \(70\d\)" for name in shown))
    terminal.press("Down", "Enter")
    terminal.wait_for(re.escape(f"thread {shown[0]}"))
    assert terminal.show("pane_title") != "owned"


def test_long_names_keep_their_own_part(work, terminal):
    string = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    names = {
        f"std::map<{string}, int>::find": "std::map<std::basic_string<…>, int>::find",
        f"std::operator<< <{string}, {string}>": "std::operator<< <…>",
        f"run({string} const&, {string}, int, int, int)": "run(…)",
        "company::division::product::component::detail::Worker::step": "…division::product::",
    }
    record(work, {("app", name): 9 - i for i, name in enumerate(names)})
    terminal.size = 90, 24
    browse(terminal, "--no-children")
    screen = terminal.wait_for(*map(re.escape, names.values()))
    assert next(iter(names)) in "".join(line[1:].ljust(88) for line in screen.split("\n"))
    terminal.resize(40, 10)
    terminal.wait_for(r"std::map<…>::find", r"Worker::step$", without="app")


def test_every_page_survives_any_size_and_key(work, terminal):
    record(work, STACKS, STACKS)
    browse(terminal)
    keys = (
        "Up Down Down Left Right PgUp PgDn Home End Enter Enter Tab / e E c g a t T d k m n ? i V"
    )
    chance = random.Random(1)
    for size in (1, 1), (3, 2), (12, 4), (200, 60), (30, 7):
        terminal.resize(*size)
        terminal.press(*chance.choices(keys.split(), k=300))
    terminal.resize(120, 30)
    terminal.press("Enter", *["q"] * 1500)
    assert terminal.wait_for_exit() == 0


def test_resizing_redraws(work, terminal):
    record(work)
    browse(terminal)
    terminal.resize(50, 6)
    terminal.wait_for(r"\A.*samples.*\n.*Children.*\n.*main\n.*\n.*\n.*\? keys")
    terminal.resize(100, 30)
    terminal.wait_for("Shared Object", r"\A(.*\n){29}.*\? keys")
    terminal.press("?")
    terminal.wait_for("flame graph", "zoom into the binary")


@pytest.mark.parametrize("ending", ["C-c", signal.SIGTERM, signal.SIGHUP])
def test_signals_give_the_terminal_back(work, terminal, ending):
    record(work)
    in_shell(terminal, "echo before; echo $$ >pid; exec {perk} report")
    terminal.wait_for("main")
    if ending == "C-c":
        terminal.press(ending)
    else:
        os.kill(int((work / "pid").read_text()), ending)
    assert terminal.wait_for_exit() == 128 + (signal.SIGINT if ending == "C-c" else ending)
    terminal.wait_for("before", without="main")


def test_stopping_and_resuming(work, terminal):
    record(work)
    terminal.start("dash", "-i", env={"PS1": "ready>"})
    terminal.type(f"stty -g >first; {PERK} report\n")
    terminal.wait_for("main")
    time.sleep(0.3)  # TSan puts a handler off unless its signal comes during a blocking call
    terminal.press("C-z")
    terminal.wait_for("Stopped", without="Children")
    terminal.type("stty -g | cmp - first && echo same$?\n")
    terminal.wait_for("same0")
    terminal.type("fg\n")
    terminal.wait_for("Children")
    terminal.press("Down")
    terminal.wait_for_selection("walk")


def test_a_piped_recording_leaves_the_keys_to_the_terminal(work, terminal):
    (work / "stream").write_bytes(record(work).pipe_bytes())
    in_shell(terminal, "cat stream | {perk} report")
    terminal.wait_for("main")
    terminal.press("q")
    assert terminal.wait_for_exit() == 0


def test_notes_and_plugins_leave_the_screen_alone(work, terminal):
    record(work, {("app", "main", f"f{i}"): 1 for i in range(300)})
    work.run(need("strip"), "prog")
    headers = "-I", ROOT / "include/perk/plugin"
    plugin = work.build("plugin_logger.c", "-shared", "-fPIC", *headers, name="logger.so")
    flags = "--dlfilter", plugin, "--dlarg", "brief"
    note = work.perk("report", "--kallsyms", "kallsyms", *flags).stderr.splitlines()[-1]
    words = re.escape(note.removeprefix("perk: ")[:20])
    browse(terminal, *flags)
    terminal.wait_for(r"\A 200 samples", "N shows notes", without="start after")
    terminal.press("N")
    terminal.wait_for("Notes", words)
    terminal.press("q", "q")
    assert terminal.wait_for_exit() == 0
    terminal.wait_for("start after", words)


def test_an_error_is_left_on_the_screen(work, terminal):
    record(work, callers=False)
    terminal.start(PERK, "report", "-g")
    assert terminal.wait_for_exit() == 1
    terminal.wait_for("no call stacks")


@pytest.mark.parametrize(
    "flags, kind",
    [
        ("--stdio", "screen"),
        ("-t,", "screen"),
        ("-g folded", "screen"),
        ("-w 9", "screen"),
        ("", "dumb"),
        ("", "nonesuch"),
        ("", ""),
    ],
)
def test_text_on_a_terminal(work, terminal, flags, kind):
    record(work)
    terminal.size = 100, 150
    terminal.start(PERK, "report", *flags.split(), env={"TERM": kind})
    assert terminal.wait_for_exit() == 0
    terminal.wait_for("# Samples: 7")


def test_tui_is_refused_where_it_cannot_be(work):
    record(work)
    assert re.search("needs a terminal|without ncursesw", work.perk_error("report", "--tui"))
    assert "--stats needs text" in work.perk_error("report", "--tui", "--stats")


def test_only_the_browser_loads_ncurses(work):
    assert not re.search("curses|tinfo", work.run(need("readelf"), "-d", PERK).stdout)
