"""The page and the picture in Chromium, as a person would use them."""

import random
import re
from collections import Counter
from decimal import Decimal

import pytest

from support.browser import Browser
from support.flames import AWKWARD_NAMES, NEW, OLD, PID, STACKS, draw, read_colours, totals

ROW_HEIGHT = 19


@pytest.fixture(scope="module")
def chromium(shared_work):
    browser = Browser(shared_work.folder)
    yield browser
    browser.close()


@pytest.fixture
def show(chromium, work):
    """Draws a recording and opens the result, which must run without an error."""

    def draw_and_open(output="out.html", *flags, **recording):
        draw(work, output, *flags, **recording)
        chromium.resize(1280, 600)
        chromium.open(work / output)
        return chromium

    chromium.errors.clear()
    yield draw_and_open
    assert not chromium.errors


def point(page, row, share, inverted=False):
    area = page.bounds("#canvas")
    distance = (row + 0.5) * ROW_HEIGHT
    y = area["top"] + distance if inverted else area["bottom"] - distance
    return area["left"] + share * area["width"], y


def tooltip(page):
    """The name, total, self and samples on show, or None."""
    shown = page.evaluate(
        """document.querySelector("#tooltip").hidden || ["#name", "#total td", "#self td",
            "#samples td"].map(part => document.querySelector(part).textContent)"""
    )
    return None if shown is True else tuple(shown)


def hover(page, *place, **view):
    page.hover(*point(page, *place, **view))
    return tooltip(page)


def pixel(page, row, share):
    y = f"c.height - {(row + 0.1) * ROW_HEIGHT} * devicePixelRatio"
    return page.evaluate(
        f"""{{ const c = document.querySelector("#canvas");
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(c, -Math.round(c.width * {share}), -Math.round({y}));
            [...copy.getImageData(0, 0, 1, 1).data] }}"""
    )


def rows(page, table="#functions"):
    page.settle()
    return page.evaluate(
        f"""Array.from(document.querySelectorAll("{table} tbody tr"),
            row => Array.from(row.cells, cell => cell.textContent))"""
    )


def pick_threads(page, search):
    page.click_on("#threads")
    page.evaluate("document.activeElement.select()")
    page.call("Input.insertText", text=search)
    page.press("Enter")


def drag_time(page, start, end):
    """Yields the first and last nanosecond of the range."""
    area = page.bounds("#strip")
    page.drag(*((area["left"] + share * area["width"], area["top"] + 9) for share in (start, end)))
    ends = page.text("#time-flag").removeprefix("--time ").split(",")
    return [int(Decimal(end) * 10**9) for end in ends]


def test_tooltips_give_the_totals(show):
    page = show()
    assert page.text("#summary") == "cpu-clock · 9 samples · 1 µs"
    assert hover(page, 0, 0.4) == ("app", "80.00%", "0.00%", "8")
    assert hover(page, 1, 0.4) == ("main", "80.00%", "10.00%", "8")
    assert hover(page, 2, 0.1) == ("parse", "30.00%", "10.00%", "3")
    assert hover(page, 4, 0.6) == ("walk", "25.00%", "25.00%", "1")
    assert hover(page, 2, 0.75) is None
    assert pixel(page, 2, 0.1)[3] == 255 and pixel(page, 2, 0.75)[3] == 0


def test_zoom_and_the_ways_back(show):
    page = show()
    page.click(*point(page, 2, 0.1))
    assert hover(page, 2, 0.9)[0] == "parse" and hover(page, 3, 0.6)[:2] == ("alloc", "20.00%")
    assert hover(page, 1, 0.9)[:2] == ("main", "80.00%")
    page.click(*point(page, 1, 0.9))
    assert page.text("#summary").endswith("zoomed to 80.00%")
    page.back()
    assert page.text("#summary").endswith("zoomed to 30.00%")
    page.press("Escape")
    assert hover(page, 0, 0.9)[0] == "helper"


def test_an_address_restores_a_view_and_a_stale_one_is_ignored(show, work):
    page = show()
    page.click(*point(page, 2, 0.5))
    page.press("/", *"alloc")
    page.open(work / "out.html", page.evaluate("location.hash"))
    assert page.text("#matched") == "55.00% matched, 37.50% of the zoom"
    for stale in ("0-99-1", "0-6-2", "3-2-0", "0-1-99", "x"):
        page.evaluate(f"location.hash = 'event=9&zoom={stale}'")
        page.settle()
        assert page.text("#summary") == "cpu-clock · 9 samples · 1 µs"


@pytest.mark.parametrize("output", ["out.html", "out.svg"])
def test_search_counts_each_sample_once(show, output):
    page = show(output)
    shares = {"walk": 40, "walk|alloc": 80, "^a": 100, "WALK": 0, "(": 0, "[main]": 0}
    for search, share in shares.items():
        page.press("/")
        page.call("Input.insertText", text=search)
        assert page.text("#matched") == f"{share}.00% matched"
        page.press("Escape")
        page.evaluate("document.activeElement.blur()")
    assert page.text("#matched") == ""


def test_search_changes_what_is_painted(show):
    page = show()
    before = pixel(page, 2, 0.1)
    page.press("/", *"parse")
    assert pixel(page, 2, 0.1)[:3] != before[:3] and pixel(page, 2, 0.5)[3] < 128


def test_the_inverted_view_merges_from_the_leaves(show):
    page = show()
    page.click_on("#inverted")
    assert hover(page, 0, 0.3, inverted=True) == ("alloc", "55.00%", "55.00%", "6")
    assert hover(page, 0, 0.7, inverted=True)[:2] == ("walk", "25.00%")
    callers = {hover(page, 1, share, inverted=True)[:2] for share in (0.1, 0.25, 0.45)}
    assert callers == {("parse", "20.00%"), ("walk", "15.00%"), ("start", "20.00%")}
    page.press("i")
    assert hover(page, 0, 0.3)[0] == "app"


def test_the_keyboard_moves_and_zooms(show):
    page = show()
    page.press("ArrowUp", "ArrowUp", "ArrowUp")
    assert tooltip(page)[:2] == ("walk", "40.00%")
    page.press("ArrowLeft")
    assert tooltip(page)[0] == "parse"
    page.press("Enter")
    assert page.text("#summary").endswith("zoomed to 30.00%")
    assert tooltip(page)[0] == "parse"


def test_themes_sizes_and_pixel_ratios(show):
    page = show()
    paper = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    page.press("t")
    assert page.evaluate(paper) != "rgb(255, 255, 255)"
    page.resize(700, 400, ratio=2)
    assert page.evaluate("canvas.width") == 2 * page.bounds("#canvas")["width"] < 1400
    assert hover(page, 0, 0.9)[0] == "helper"


def test_a_deep_stack_scrolls(show):
    page = show(stacks={("app", *(f"f{i}" for i in range(3000))): [1]})
    assert hover(page, 1, 0.5)[0] == "f0"
    page.evaluate("document.querySelector('#scroller').scrollTop = 0")
    page.settle()
    assert hover(page, 0, 0.5, inverted=True)[0] == "f2999"


def test_narrow_frames_can_be_reached(show):
    page = show(stacks={("app", f"f{i:04}"): [1] for i in range(5000)})
    assert hover(page, 1, 0.001)[0] == "Frames too narrow to draw"
    page.click(*point(page, 1, 0.001))
    assert hover(page, 1, 0.002)[:2] == ("f0000", "0.02%")


def test_the_picker_switches_events(show):
    page = show(events={"cpu-clock": STACKS, "page-faults": {("app", "touch"): [7]}})
    page.evaluate("document.querySelector('#event').focus()")
    page.press("p")
    assert page.text("#summary") == "page-faults · 1 sample · 7 events"
    assert hover(page, 1, 0.9)[:2] == ("touch", "100.00%")


def test_names_stay_text(show):
    stacks = {(name, "f"): [1] for name in AWKWARD_NAMES}
    page = show("out.html", "--title", "</title></script><b>", stacks=stacks)
    shown = {hover(page, 0, (i + 0.5) / len(stacks))[0] for i in range(len(stacks))}
    assert shown == set(AWKWARD_NAMES.values())
    assert page.text("#title") == "</title></script><b>"
    page.press("p")
    assert {row[0] for row in rows(page, "#thread-list")} == shown


@pytest.mark.parametrize("inverted", [False, True])
def test_random_stacks_are_laid_out_with_their_totals(show, inverted):
    chance = random.Random(1)
    stacks = {
        (chance.choice("xy"), *chance.choices("abc", k=chance.randint(1, 6))): [2**40 + i]
        for i in range(300)
    }
    page = show(stacks=stacks)
    page.click_on("#inverted" if inverted else "#upright")
    frames = page.evaluate(
        """scene.rows.flat().map(({first, end, row}) => [scene.stacks.period(first, end),
            ...Array.from({length: row + 1},
                (_, below) => scene.graph.labels[scene.stacks.label(first, below)][0])])"""
    )
    expected = totals({s[::-1] if inverted else s: periods for s, periods in stacks.items()})
    assert {tuple(path): period for period, *path in frames} == expected


def test_the_picture_zooms(show):
    page = show("out.svg")
    parse, walk = "[data-frame='2 0 300'] rect", "[data-frame='2 300 400'] rect"
    page.click_on(parse)
    assert (page.bounds(parse)["width"], page.bounds(walk)["width"]) == (1200, 0)
    page.click_on("button")
    assert (page.bounds(parse)["width"], page.bounds(walk)["width"]) == (360, 480)


def test_the_picture_admits_what_its_search_cannot_see(show):
    stacks = {
        ("app", "main", "alloc"): [9000],
        ("app", "idle"): [999],
        ("app", "rare", "alloc"): [1],
    }
    page = show("out.svg", stacks=stacks)
    page.press("/")
    page.call("Input.insertText", text="alloc")
    assert page.text("#matched") == "at least 90.00% matched"


def test_long_names_keep_their_most_telling_part(show):
    page = show()
    method = "std::map<int, std::less<int> >::operator<< <char>"
    for name, room, label in [
        (method, 99, method),
        (method, 25, "std::map::operator<< "),
        ("(anonymous namespace)::Parser::parse(std::string)", 14, "Parser::parse"),
        ("<alloc::Vec<T> as core::Drop>::drop", 9, "drop"),
        ("ns::a_long_function", 8, "a_long_…"),
        ("ns::unbalanced<", 8, "ns::unb…"),
    ]:
        assert page.evaluate(f"fitName({name!r}, {room})") == label


def random_samples(count, start=5 * 10**9, length=3 * 10**9):
    chance = random.Random(count)
    return [
        (
            time,
            number := chance.randrange(6),
            ("odd" if number % 2 else "even", *chance.choices("abcde", k=chance.randint(1, 4))),
            chance.choice([1000, chance.randrange(1, 10**6)]),
        )
        for time in sorted(chance.randrange(start, start + length) for _ in range(count))
    ]


def expected_rows(samples, whole):
    """The table's name, samples, self and total."""
    counts, own, total = Counter(), Counter(), Counter()
    for _, _, stack, period in samples:
        counts[stack[-1]] += 1
        own[stack[-1]] += period
        total.update(dict.fromkeys(stack[1:], period))
    return {
        (name, str(counts[name]), f"{own[name] / whole:.2%}", f"{total[name] / whole:.2%}")
        for name in total
    }


def shown_rows(page):
    return {(name, *figures) for name, _, *figures in rows(page)}


@pytest.mark.parametrize("jobs", [1, 4])
def test_threads_time_zoom_search_and_table_work_together(show, work, jobs):
    samples = random_samples(20000)
    page = show("out.html", "--jobs", jobs, stacks={}, samples=samples)
    pick_threads(page, "odd")
    first, last = drag_time(page, 0.6, 0.3)
    assert abs(first - 5.9e9) < 5e7 and abs(last - 6.8e9) < 5e7
    chosen = [each for each in samples if each[1] % 2 and first <= each[0] <= last]
    whole = sum(period for *_, period in chosen)
    assert f" {len(chosen):,} samples" in page.text("#summary")
    assert shown_rows(page) == expected_rows(chosen, whole)

    tids = ",".join(str(PID + number) for number in (1, 3, 5))
    flags = ["--percentage=relative", "--tid", tids, *page.text("#time-flag").split()]
    report = work.perk("report", "-i", "known.data", "--stdio", "-g", "none", *flags).stdout
    assert int(re.search(r"Event count \(approx.\): (\d+)", report)[1]) == whole
    assert page.evaluate("totalPeriod()") == whole

    page.click_on("#inverted")
    assert shown_rows(page) == expected_rows(chosen, whole)
    leaf = hover(page, 0, 0.5, inverted=True)[0]
    page.click(*point(page, 0, 0.5, inverted=True))
    page.press("/", *"^[ab]")
    zoomed = expected_rows([each for each in chosen if each[2][-1] == leaf], whole)
    assert shown_rows(page) == {row for row in zoomed if row[0] in "ab"}
    found = sum(period for *_, stack, period in chosen if {"a", "b"} & set(stack))
    assert page.text("#matched").startswith(f"{found / whole:.2%} matched")

    before = page.text("#summary"), rows(page)
    page.open(work / "out.html", page.evaluate("location.hash"))
    assert (page.text("#summary"), rows(page)) == before
    page.press(*["Escape"] * 4)
    assert " 20,000 samples" in page.text("#summary")


def test_the_table_sorts_and_marks_a_function(show):
    page = show()
    assert [row[0] for row in rows(page)] == ["alloc", "walk", "main", "parse", "start"]
    page.click_on("#functions th:last-child")
    assert [row[0] for row in rows(page)] == ["main", "alloc", "walk", "parse", "start"]
    for order in (sorted, lambda names: sorted(names)[::-1]):
        page.click_on("#functions th")
        names = [row[0] for row in rows(page)]
        assert names == order(names)
    before = pixel(page, 2, 0.5)
    page.click_on("#functions tbody tr")
    assert page.text("#matched") == "40.00% matched" and pixel(page, 2, 0.5) != before
    page.press("ArrowDown", "Enter")
    assert page.text("#matched") == "20.00% matched"
    page.press("f")
    assert page.bounds("#canvas")["width"] > 1200


def test_any_of_ten_thousand_threads_can_be_picked(show):
    samples = [(2 * 10**9 + i, i, (f"pool-{i % 10}", "work"), 20000 - i) for i in range(10000)]
    page = show(stacks={}, samples=samples)
    page.click_on("#threads")
    assert len(rows(page, "#thread-list")) < 30
    page.evaluate("document.querySelector('#thread-list').scrollTop = 1e9")
    assert rows(page, "#thread-list")[-1][:3] == ["pool-9", str(PID), str(PID + 9999)]
    page.click_on("#thread-list tbody tr:last-child")
    assert page.text("#threads") == f"pool-9 ({PID + 9999})"
    page.click_on("#thread-list tbody tr:nth-last-child(2)")
    assert " 2 samples · 20 µs" in page.text("#summary")
    page.press("Escape")
    pick_threads(page, "pool-[12]")
    assert page.text("#threads") == "2,000 of 10,000 threads"


def test_a_renamed_thread_is_one_choice(show):
    samples = [(2 * 10**9, 0, ("before", "f"), 1), (3 * 10**9, 0, ("after", "f"), 1)]
    page = show(stacks={}, samples=samples + [(4 * 10**9, 1, ("other", "f"), 1)])
    pick_threads(page, "after")
    assert " 2 samples" in page.text("#summary")
    drag_time(page, 0.7, 0.99)
    assert page.text("#empty") == "No samples in the chosen threads and time."
    page.back()
    assert " 2 samples" in page.text("#summary")


def test_merged_recordings_start_together_and_keep_their_threads(show):
    short = random_samples(300, start=900 * 10**9, length=10**8)
    long = random_samples(3000)
    others = {"host.data": {"stacks": {}, "samples": short}}
    page = show("out.html", "-i", "host.data", stacks={}, samples=long, others=others)
    assert page.text("#threads") == "12 threads"
    pick_threads(page, "host.data")
    area = page.bounds("#strip")
    page.drag((area["left"] + 1, area["top"] + 9), (area["left"] + 90, area["top"] + 9))
    assert shown_rows(page) == expected_rows(short, sum(period for *_, period in short))
    page.press(*["ArrowRight"] * 6)
    assert " 0 samples" in page.text("#summary")


def test_a_diff_agrees_with_its_picture(show, work):
    sides = {"stacks": NEW, "others": {"old.data": {"stacks": OLD}}}
    page = show("out.html", "--diff", "old.data", **sides)
    assert page.text("#summary") == "cpu-clock · 603 ms → 1.01 s: +407 ms, +67.5%"
    assert [(name, own) for name, _, own, _ in rows(page)][:5] == [
        ("slower", "+500 ms"),
        ("removed", "−200 ms"),
        ("added", "+100 ms"),
        ("steady", "noise"),
        ("rare", "noise"),
    ]
    assert hover(page, 2, 0.12) == ("removed", "200 ms → 0 ns", "200 ms → 0 ns", "200 → 0")
    draw(work, "out.svg", "--diff", "old.data", **sides)
    colours = read_colours(work / "out.svg")
    for name, share in {"added": 0.03, "removed": 0.12, "slower": 0.5, "steady": 0.9}.items():
        assert pixel(page, 2, share)[:3] == pytest.approx(colours[name], abs=2)
    page.press("/", *"removed")
    assert page.text("#matched") == "matched 200 ms → 0 ns: −200 ms, gone"
