"""A function's callers, callees, lines and code, the threads' lanes, and a profile's doubts."""

import json
import os
import random
import re
import subprocess
from collections import Counter, defaultdict

import pytest

from support.flames import PID, totals
from support.lookup import functions
from support.pages import checked_page, drawing_page, each_browser  # noqa: F401
from support.pages import drag_time, frames, hover, mark, pick_threads, point, rows, search, section
from support.perfdata import CONTEXT_USER, PerfData, Record, Sample
from support.stacks import RINGS
from support.stories import Story
from support.tools import TESTS, need_library

SOURCE = TESTS / "programs" / "hot_lines.c"


def test_callers_and_callees_are_merged(show):
    chance = random.Random(2)
    stacks = {
        (chance.choice("xy"), *chance.choices("abc", k=chance.randint(1, 6))): [2**30 + i]
        for i in range(200)
    }
    page = show(stacks={("app", "a"): [1]} | stacks)
    mark(page, "b")
    for threads in "x|y", "x":
        pick_threads(page, threads)
        chosen = {stack: periods for stack, periods in stacks.items() if stack[0] in threads}
        whole = sum(map(sum, chosen.values()))
        callers, callees, above, below = Counter(), Counter(), defaultdict(list), defaultdict(list)
        for stack, (period,) in chosen.items():
            calls = set(zip(stack, stack[1:]))
            callers.update({caller: period for caller, callee in calls if callee == "b"})
            callees.update({callee: period for caller, callee in calls if caller == "b"})
            if "b" in stack:
                above[stack[stack.index("b") :]].append(period)
                below[stack[::-1][stack[::-1].index("b") :]].append(period)
        for name, sums, merged in ("callers", callers, below), ("callees", callees, above):
            listed = [[name, f"{period / whole:.2%}"] for name, period in sums.most_common()]
            assert section(page, name) == listed
            page.click_on(f"#all-{name}")
            assert frames(page) == totals(merged)


def test_the_details_open_from_a_frame_and_lead_on(show):
    page = show()
    page.click(*point(page, 3, 0.1), button=2)
    assert page.text("#details-name") == "alloc"
    assert section(page, "callers") == [
        ["parse", "20.00%"],
        ["start", "20.00%"],
        ["walk", "15.00%"],
    ]
    page.click_on("#callers .row")
    assert section(page, "callees") == [["alloc", "20.00%"]]
    page.back()
    page.press("Escape")
    assert not page.bounds("#details")["height"]
    page.press("ArrowUp", "ArrowUp", "d")
    assert page.text("#details-name") == "main"


def test_a_function_from_the_table_is_scrolled_into_view(show):
    page = show(stacks={("app", *(f"f{i}" for i in range(100))): [1]})
    mark(page, "f99")
    assert hover(page, 0, 0.5, inverted=True)[0] == "f99"


@pytest.fixture(scope="module")
def faults(shared_work):
    """A recording of a program whose source is a copy, for a test to change."""
    shared_work.need_perf_events()
    (shared_work / "hot_lines.c").write_bytes(SOURCE.read_bytes())
    program = shared_work.build(shared_work / "hot_lines.c", "-O0", "-g")
    words = "-e page-faults:u -c 1 --call-graph fp -o faults.data".split()
    shared_work.perk("record", *words, program)
    return shared_work / "faults.data"


def line_of(comment):
    return 1 + [f"/* {comment}" in line for line in SOURCE.read_text().splitlines()].index(True)


def hot_lines(page, function):
    """Each line's text, with its own faults and its total. A fault or two may be the stack's."""
    search(page, f"^{function}$")
    mark(page, function)
    whole = page.evaluate("totalPeriod()")
    counts = {
        text: tuple(round(float(share[:-1] or 0) * whole / 100, -1) for share in shares)
        for text, *shares in section(page, "lines")
    }
    return {text: count for text, count in counts.items() if any(count)}


@pytest.mark.parametrize("inlines", [True, False])
def test_lines_have_their_costs_and_no_text(page, work, faults, inlines):
    def place(comment):
        return f"hot_lines.c:{line_of(comment)}"

    work.perk("flamegraph", "-i", faults, "--inline" if inlines else "--no-inline")
    written = (work / "flamegraph.html").read_text()
    assert "secret" not in written and '"listings":[]' in written and '"texts":{}' in written
    page.open(work / "flamegraph.html")
    assert hot_lines(page, "main") == {place("directly"): (0, 300), place("through"): (0, 100)}
    assert hot_lines(page, "descend") == {place("recurses"): (0, 100), place("at the"): (0, 100)}
    assert hot_lines(page, "touch") == {place("calls"): (0 if inlines else 400, 400)}
    if inlines:
        assert hot_lines(page, "touch_one") == {place("in touch_one"): (400, 400)}


def test_source_brings_text_and_instructions(page, work, faults):
    need_library("capstone")
    work.perk("flamegraph", "-i", faults, "--source")
    page.open(work / "flamegraph.html")
    lines = SOURCE.read_text().splitlines()
    for function, comment, cost in ("touch_one", "in touch", (400, 400)), (
        "touch",
        "calls",
        (0, 400),
    ):
        number = line_of(comment)
        assert hot_lines(page, function) == {f"{number:4}  {lines[number - 1]}": cost}
    hottest = [
        text for text, *share in section(page, "listing-0") if share and float(share[0][:-1]) > 95
    ]
    assert re.search(r"\+\w+ +(movb +\$0?x?1,|strb)", *hottest)
    assert re.search(
        r"(jne|b\.ne|cbnz) .*\+\w+$", "\n".join(row[0] for row in section(page, "listing-0")), re.M
    )


def test_source_that_has_changed_is_not_shown(page, work, faults):
    need_library("capstone")
    copy = work.folder / str(faults.parent).lstrip("/") / "hot_lines.c"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(SOURCE.read_bytes())
    os.utime(copy, (2**32, 2**32))
    flags = "-i", faults, "--source", "--prefix", work.folder
    assert "secret" in work.perk("flamegraph", *flags, "--trust-source", "-o", "-").stdout
    work.perk("flamegraph", *flags)
    assert "secret" not in (work / "flamegraph.html").read_text()
    page.open(work / "flamegraph.html")
    assert f"hot_lines.c:{line_of('calls')}" in hot_lines(page, "touch")
    assert "newer than the binary" in page.text("#lines")


def test_a_comparison_keeps_the_lines_of_its_sides_apart(page, work, faults):
    work.perk("flamegraph", "--diff", faults, "-i", faults, "-i", faults)
    page.open(work / "flamegraph.html")
    mark(page, "touch_one")
    assert (section(page, "old-lines")[0][2], section(page, "lines")[0][2]) == ("400", "800")


def test_lines_do_not_depend_on_the_jobs(work, faults):
    need_library("capstone")
    words = "flamegraph", "-i", faults, "--source", "-o", "-", "--jobs"
    assert work.perk(*words, "1").stdout == work.perk(*words, "4").stdout


def test_flags_for_source_are_refused_where_they_do_nothing(work):
    assert "write a page" in work.perk_error("flamegraph", "--source", "-o", "out.svg")
    assert "needs --source" in work.perk_error("flamegraph", "--trust-source")
    assert "needs --prefix" in work.perk_error("flamegraph", "--source", "--prefix-strip", "1")


def test_lines_say_what_they_cover_and_are_not_a_wakers(page, work):
    library = work.build(SOURCE, "-O0", "-g", "-shared", "-fPIC", name="lines.so")
    story = Story(work)
    story.data.mmap2(PID, 0, 0x10000, library)
    story.addresses["touch"] = functions(work, library)["touch"]
    story.add("app", "running", 10, "touch")
    story.add("app", "running", 10, "touch")
    story.add("pool", "blocked", 20, "read", waker=("app", "touch"))
    story.perk("flamegraph", "--wakers")
    page.open(work / "flamegraph.html", "#function=touch&binary=lines.so&role=waker")
    assert page.text("#details-name") == "touch" and not section(page, "lines")
    page.open(work / "flamegraph.html", "#function=touch&binary=lines.so")
    for pick in lambda: pick_threads(page, "pool"), lambda: drag_time(page, 0.1, 0.6):
        assert [row[1:] for row in section(page, "lines")] == [["50.00%", "50.00%"]]
        assert "all threads and all time" not in page.text("#lines")
        pick()
        assert "all threads and all time" in page.text("#lines")
        page.back()


def test_each_thread_has_a_lane_of_its_states(page, work):
    story = Story(work)
    story.add("app", "runnable", 20, "main work")
    for _ in range(40):
        story.add("app", "running", 1, "main work")
    story.add("app", "blocked", 40, "main read")
    story.add("pool", "blocked", 90, "start read")
    for _ in range(10):
        story.add("pool", "running", 1, "start work")
    story.perk("flamegraph")
    page.open(work / "flamegraph.html")
    assert rows(page, "#lanes") == [
        [f"app ({PID})", "", "40 ms", "20 ms", "40 ms"],
        [f"pool ({PID + 1})", "", "10 ms", "", "90 ms"],
    ]

    def state_at(lane, share):
        return page.evaluate(
            f"""{{ const lane = document.querySelectorAll("#lanes canvas")[{lane}];
            const copy = new OffscreenCanvas(1, 1).getContext("2d", {{willReadFrequently: true}});
            const paint = (how) => {{
                copy.reset(); how(); return String(copy.getImageData(0, 0, 1, 1).data) }};
            const found = paint(() => copy.drawImage(lane, -Math.round(lane.width * {share}), -7));
            const keys = Array.from(document.querySelectorAll("#lanes .key"));
            keys.find(key => found === paint(() => {{
                copy.fillStyle = getComputedStyle(key, "::before").backgroundColor;
                copy.fillRect(0, 0, 1, 1) }}))?.textContent }}"""
        )

    assert [state_at(0, at) for at in (0.1, 0.4, 0.8)] == ["waiting", "running", "blocked"]
    assert [state_at(1, at) for at in (0.4, 0.95)] == ["blocked", "running"]
    mark(page, "main")
    assert page.text("#details-states") == "40 ms running · 20 ms runnable · 40 ms blocked"

    lane, strip = page.bounds("#lanes canvas"), page.bounds("#strip")
    assert (lane["left"], lane["right"]) == pytest.approx((strip["left"], strip["right"]), abs=1)
    page.drag(*((lane["left"] + share * lane["width"], lane["top"] + 5) for share in (0.7, 0.8)))
    assert [row[2:4] for row in rows(page, "#lanes")] == [["", ""]] * 2
    page.click_on("#lanes tbody tr:last-child td")
    assert page.text("#time-flag").endswith(f" --event wall-time --tid {PID + 1}")
    for width in 400, 600, 1024:
        page.resize(width, 600)
        lane = page.bounds("#lanes canvas")
        assert lane["width"] > width / 2
        assert page.bounds("#lanes .key:last-child")["right"] <= lane["right"]


def write_lossy(path, kept, lost):
    data = PerfData()
    event = data.add_event()
    data.comm(7, "app")
    for _ in range(kept):
        data.sample(event, 7, 0x1000, period=10**6)
    if lost:
        data.side_band(Record.LOST, data.words(event.id, lost), 7, 7, None)
    data.write(path)


def test_the_page_tells_its_doubts(show, work):
    assert not show().bounds("#doubts")["height"]
    page = show(stacks={("app", *(f"f{i}" for i in range(127))): [1] * 20})
    assert page.text("#doubts-brief").startswith("100% of the samples have a stack that is cut")

    write_lossy(work / "perf.data", 199, 1)
    work.perk("flamegraph")
    page.open(work / "flamegraph.html")
    assert re.match(
        r"2 warnings: 1 samples? \(0.50%\) .* lost .* have no name", page.text("#doubts-brief")
    )
    page.click_on("#doubts-brief")
    assert page.bounds("#doubt-list")["height"] and "a larger -m" in page.text("#doubt-list")


def draw_with_doubts(work, *words):
    """Returns the terminal's notes and the page's."""
    said = work.perk("flamegraph", *words).stderr.replace("perk: ", "").splitlines()
    said = [note for note in said if note != "wrote flamegraph.html"]
    written = re.search(r'application/json">(.*?)</', (work / "flamegraph.html").read_text(), re.S)
    return sorted(said), sorted(json.loads(written[1])["doubts"])


@pytest.mark.parametrize("recordings", [1, 2])
def test_the_page_and_the_terminal_have_the_same_doubts(work, recordings):
    write_backward, throttle = 1 << 27, 5
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN, flags=write_backward)
    data.mmap2(7, 0x1000, 0x1000, "/no/such/<file>")
    for i in range(500):
        data.sample(event, 7, 0x1000, callchain=[CONTEXT_USER, 0x1000] + [CONTEXT_USER] * (i < 10))
    data.side_band(Record.LOST, data.words(event.id, 1), 7, 7, None)
    data.side_band(throttle, data.words(0, event.id, event.id), 7, 7, None)
    (work / "perf.data").write_bytes(data.pipe_bytes() + b"cut")
    said, shown = draw_with_doubts(work, *["-i", work / "perf.data"] * recordings)
    assert said == shown
    for doubt in (
        "2% of the samples have a stack that is cut",
        "have no name, 100% in /no/such/<file>",
        "were lost",
        "paused sampling",
        "only the end of its run",
        "the recording has a broken tail",
    ):
        assert sum(doubt in note for note in shown) == recordings
    assert draw_with_doubts(work, *["-i", work / "perf.data"] * recordings, "-q")[1] == shown


SELDOM_DEEP = """
static volatile char pages[1000][65536];
static void touch(int first, int end) { while (first < end) pages[first++][0] = 1; }
static void deep(void) { volatile char room[16384]; touch(room[0] = 0, 20); }
int main(void) { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); deep(); touch(20, 1000); }
"""


def test_a_few_cut_stacks_are_told_of_once(work):
    work.need_perf_events()
    (work / "deep.c").write_text("#include <sys/prctl.h>" + SELDOM_DEEP)
    flags = *"-e page-faults:u -c 1 --call-graph auto,8192".split(), *RINGS
    said, shown = draw_with_doubts(work, *flags, "--", work.build(work / "deep.c", "-O0"))
    (cut,) = (note for note in said if "65528" in note)
    assert cut in shown and re.match("[2-4]% of the samples have a stack that is cut", cut)


def test_the_page_has_the_recorders_doubts(work):
    work.need_perf_events()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    script = "sh -c 'echo; exec cat'; :"
    with subprocess.Popen(["sh", "-c", script], env=work.environment, **pipes) as parent:
        parent.stdout.readline()
        said, shown = draw_with_doubts(work, "-p", parent.pid, "--", "true")
    (children,) = (note for note in said if "running are left out" in note)
    assert children in shown and not any("using cpu-clock" in note for note in shown)


def test_an_empty_page_says_why(work):
    write_lossy(work / "perf.data", 0, 0)
    said, shown = draw_with_doubts(work)
    assert said == shown and "the graph is empty" in shown[0]


def test_a_comparison_doubts_what_lost_samples_explain(page, work):
    write_lossy(work / "old.data", 5000, 0)
    for kept, lost, verdict in [
        (4500, 500, "−500 ms?, −10.0%, but 10.00% of the new samples were lost"),
        (2700, 300, "−2.3 s, −46.0%"),
    ]:
        write_lossy(work / "perf.data", kept, lost)
        work.perk("flamegraph", "--diff", "old.data")
        page.open(work / "flamegraph.html")
        assert f": {verdict} · " in page.text("#summary")
        assert f"perf.data: {lost} samples (10.00%) were lost" in page.text("#doubts-brief")
