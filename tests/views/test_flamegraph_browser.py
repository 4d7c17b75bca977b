"""The page and the picture in each browser, as a person would use them."""

import random
import re
import shlex
from collections import Counter

import pytest

from support.flames import AWKWARD_NAMES, NEW, OLD, PID, STACKS, draw, read_colours, totals
from support.pages import checked_page, drawing_page, each_browser  # noqa: F401
from support.pages import ROW_HEIGHT, drag_time, frames, hover, mark, pick_threads, pixel, point
from support.pages import rows, search, tooltip
from support.perfdata import PerfData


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
    for stale in ("0-99-1", "0-6-2", "a.b", "-", "x"):
        page.evaluate(f"location.hash = 'event=9&zoom={stale}'")
        page.settle()
        assert page.bounds("#stale")["height"]
        assert page.text("#summary") == "cpu-clock · 9 samples · 1 µs"


@pytest.mark.parametrize("output", ["out.html", "out.svg"])
def test_search_counts_each_sample_once(show, output):
    page = show(output)
    shares = {"walk": 40, "walk|alloc": 80, "^a": 100, "WALK": 0, "(": 0, "[main]": 0}
    for text, share in shares.items():
        search(page, text)
        assert page.text("#matched") == f"{share}.00% matched"
        page.press("Escape")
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
    expected = totals({s[::-1] if inverted else s: periods for s, periods in stacks.items()})
    assert frames(page) == expected


def test_the_picture_zooms(show):
    def widths():
        """Firefox counts the outline too."""
        return [page.bounds(frame)["width"] for frame in (parse, walk)]

    page = show("out.svg")
    parse, walk = "[data-frame='2 0 300'] rect", "[data-frame='2 300 400'] rect"
    page.click_on(parse)
    assert widths() == pytest.approx([1200, 0], abs=1)
    page.click_on("button")
    assert widths() == pytest.approx([360, 480], abs=1)


def test_the_picture_admits_what_its_search_cannot_see(show):
    stacks = {
        ("app", "main", "alloc"): [9000],
        ("app", "idle"): [999],
        ("app", "rare", "alloc"): [1],
    }
    page = show("out.svg", stacks=stacks)
    search(page, "alloc")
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

    flags = ["--percentage=relative", *page.text("#time-flag").split()]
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
    assert "Total 40.00%" in page.text("#details-facts") and pixel(page, 2, 0.5) != before
    page.press("ArrowDown", "Enter")
    assert "Total 20.00%" in page.text("#details-facts")
    page.press("Escape", "f")
    assert page.bounds("#canvas")["width"] > 1200


def test_any_of_ten_thousand_threads_can_be_picked(show):
    samples = [(2 * 10**9 + i, i, (f"pool-{i % 10}", "work"), 20000 - i) for i in range(10000)]
    page = show(stacks={}, samples=samples)
    page.click_on("#threads")
    assert len(rows(page, "#thread-list")) < 30
    page.evaluate("document.querySelector('#thread-list').scrollTop = 1e9")
    assert rows(page, "#thread-list")[-1][:4] == ["pool-9", "pool-0", str(PID), str(PID + 9999)]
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
    pick_threads(page, "before")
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
        ("added", "+100 ms"),
        ("steady", "noise"),
        ("main", ""),
        ("rare", "noise"),
    ]
    page.click_on("#functions th.change")
    assert rows(page)[0][:3:2] == ["removed", "−200 ms"]
    assert hover(page, 2, 0.12) == ("removed", "200 ms → 0 ns", "200 ms → 0 ns", "200 → 0")
    draw(work, "out.svg", "--diff", "old.data", **sides)
    colours = read_colours(work / "out.svg")
    for name, share in {"added": 0.03, "removed": 0.12, "slower": 0.5, "steady": 0.9}.items():
        assert pixel(page, 2, share)[:3] == pytest.approx(colours[name], abs=2)
    page.press("/", *"removed")
    assert page.text("#matched") == "matched 200 ms → 0 ns: −200 ms, gone"


@pytest.mark.parametrize("width", [400, 600, 1024])
def test_the_pointer_is_on_what_is_painted_after_each_change_of_layout(show, width):
    samples = [
        (2 * 10**9 + i * 10**6, i % 2, (f"a-long-name-{i % 2}", "f1", "f2", "f3"), 10**6)
        for i in range(100)
    ]
    page = show(stacks={}, samples=samples)
    changes = [
        lambda: page.resize(width, 700),
        lambda: search(page, "f"),
        lambda: pick_threads(page, "name-1"),
        lambda: drag_time(page, 0.2, 0.6),
        lambda: page.press("f"),
        lambda: page.press("d"),
        lambda: page.evaluate("document.querySelector('header').style.height = '190px'"),
    ]
    for change in changes:
        change()
        page.settle()
        canvas, room = page.bounds("#canvas"), page.bounds("#scroller")
        assert (canvas["top"], canvas["bottom"]) == pytest.approx(
            (room["top"], room["bottom"]), abs=1
        )
        assert page.evaluate("canvas.width == canvas.clientWidth")
        assert hover(page, 3, 0.3)[0] == "f3" and not pixel(page, 4, 0.3)[3]
    page.click(*point(page, 2, 0.3))
    assert page.evaluate("scene.zoom.depth") == 3


@pytest.mark.parametrize("output", ["out.html", "out.svg"])
def test_a_name_is_found_as_it_is_shown(show, output):
    names = {
        "std::vector<int, std::allocator<int> >::operator[]": 100,
        "(anonymous namespace)::Parser<char>::parse(std::string) const": 200,
        "Flags::operator|": 300,
        "a_long_function": 400,
    }
    page = show(output, stacks={("app", name): [period] for name, period in names.items()})
    shares = {"vector::operator[]": 10, "Parser::parse": 20, "operator|": 30, "a_long_…": 40}
    for text, share in (shares | {"^std::vector::op": 10, "parse const": 20}).items():
        search(page, text)
        assert page.text("#matched") == f"{share}.00% matched"


def write_processes(work):
    """Two processes with two sampled threads each. Their first threads only wait."""
    data = PerfData()
    event = data.add_event()
    threads = [(pid, pid + i) for pid in (100, 200) for i in (1, 2)]
    for pid, name in (100, "server"), (200, "client"):
        data.comm(pid, name)
    for pid, tid in threads:
        data.comm(pid, f"pool-{tid % 100}", tid=tid)
    for i in range(1000):
        pid, tid = threads[i % 4]
        data.sample(event, pid, 0x1000, tid=tid, time=2 * 10**9 + i * 10**6, period=1000 + i)
    data.write(work / "perf.data")


@pytest.mark.parametrize(
    "drawn, picked",
    [("", "server"), ("", "pool-1"), ("--comms pool-2 --time '2.1,2.31 2.4,2.9'", "client")],
)
def test_the_flags_select_the_samples_on_show(page, work, drawn, picked):
    def check():
        flags = shlex.split(page.text("#time-flag"))
        periods = work.perk("script", "-F", "period", *flags).stdout.split()
        assert f" {len(periods)} samples" in page.text("#summary")
        assert page.evaluate("totalPeriod()") == sum(map(int, periods)) > 0

    write_processes(work)
    work.perk("flamegraph", *shlex.split(drawn))
    page.open(work / "flamegraph.html")
    pick_threads(page, picked)
    check()
    drag_time(page, 0.1, 0.6)
    check()


def test_the_flags_name_the_drawn_event_as_one_word(show):
    name = "it's \\' $(odd)"
    samples = [(2 * 10**9 + i * 10**6, 0, ("app", "f"), 1) for i in range(9)]
    page = show("out.html", "--event", name, events={name: {}, "other": STACKS}, samples=samples)
    drag_time(page, 0.1, 0.6)
    assert shlex.split(page.text("#time-flag"))[2:] == ["--event", name]


def test_a_whole_name_is_copied(show):
    page = show()
    page.evaluate(
        "addEventListener('copy', e => { window.copied = e.clipboardData.getData('text') })"
    )
    page.press("ArrowUp", "ArrowUp", "c")
    assert page.evaluate("window.copied") == "main"


def test_a_process_is_picked_by_its_name(page, work):
    write_processes(work)
    work.perk("flamegraph")
    page.open(work / "flamegraph.html")
    pick_threads(page, "client")
    assert page.text("#time-flag") == "--pid 200" and " 500 samples" in page.text("#summary")
    page.resize(400, 600)
    page.press("p")
    shown = page.evaluate("document.querySelector('#thread-list tbody').innerText").split()
    assert {"201", "202"} < set(shown)


def test_a_link_outlasts_a_new_drawing(show, work):
    def samples(start):
        stacks = [("app", "main", "parse", "alloc"), ("app", "main", "walk"), ("other", "main")]
        return [(start + i * 10**7, 5 + i % 3 // 2, stacks[i % 3], 1000) for i in range(100)]

    def shown():
        return page.text("#threads"), page.text("#details-name"), hover(page, 2, 0.9)[0]

    page = show(stacks={}, samples=samples(5 * 10**9))
    pick_threads(page, str(PID + 5))
    first, last = drag_time(page, 0.3, 0.6)
    mark(page, "alloc")
    page.click(*point(page, 2, 0.1))
    link, before = page.evaluate("location.hash"), shown()
    assert before[1:] == ("alloc", "parse")

    # Each list now has another first item.
    earlier = [(4 * 10**9, 0, ("aaa", "aaa"), 1), (4 * 10**9, 5, ("app", "main", "aaa"), 1)]
    draw(work, "out.html", stacks={}, samples=earlier + samples(5 * 10**9))
    page.open(work / "out.html", link)
    assert shown() == before and not page.bounds("#stale")["height"]
    ends = page.text("#time-flag").split()[1].split(",")
    assert [float(end) * 1e9 for end in ends] == pytest.approx([first, last], abs=2e7)


def test_a_link_names_its_event_and_a_crowd(show, work):
    faults = {("app", f"f{i:04}"): [1] for i in range(3000)}
    page = show(events={"cpu-clock": STACKS, "page-faults": faults})
    page.evaluate("document.querySelector('#event').focus()")
    page.press("p")
    page.click(*point(page, 1, 0.5))
    link, before = page.evaluate("location.hash"), hover(page, 1, 0.5)[0]
    events = {"page-faults": faults | {("app", "a"): [1]}, "cpu-clock": STACKS}
    draw(work, "out.html", events=events)
    page.open(work / "out.html", link)
    assert hover(page, 1, 0.5)[0] == before and before.startswith("f1")


def test_the_share_matched_is_the_searchs_whatever_is_marked(show):
    page = show()
    search(page, "walk|parse")
    mark(page, "parse")
    assert page.text("#matched") == "70.00% matched"


def test_a_new_list_is_shown_from_its_top(show):
    page = show(stacks={("app", f"g{i % 2}", f"f{i:03}"): [1000 + i] for i in range(400)})
    scrolled = "document.querySelector('#functions').scrollTop"
    for change in (
        lambda: search(page, "f"),
        lambda: page.click(*point(page, 1, 0.1)),
        lambda: page.click_on("#reset"),
    ):
        page.evaluate(f"{scrolled} = 1000")
        change()
        assert page.evaluate(scrolled) == 0
    page.evaluate(f"{scrolled} = 1000")
    name = rows(page)[-3][0]
    mark(page, name)
    assert page.evaluate(scrolled) >= 1000 and name in [row[0] for row in rows(page)]


def test_a_zoom_holds_in_the_opposite_view(show):
    page = show()
    page.click(*point(page, 2, 0.5))
    page.click_on("#inverted")
    walking = {stack[::-1]: periods for stack, periods in STACKS.items() if "walk" in stack}
    assert frames(page) == totals(walking)
    page.click(*point(page, 0, 0.1, inverted=True))
    page.click_on("#upright")
    in_walk = {path[2:]: period for path, period in frames(page).items() if path[2:]}
    assert in_walk == totals({("walk", "alloc"): [150]})
    page.click_on("#reset")
    assert frames(page) == totals(STACKS)


def test_enter_presses_the_focused_button(show):
    page = show()
    hover(page, 2, 0.1)
    page.evaluate("document.querySelector('#inverted').focus()")
    page.press("Enter")
    assert page.evaluate("location.hash") == "#inverted=1"
    page.press("ArrowDown", "Enter")
    assert page.text("#summary").endswith("zoomed to 55.00%")


def test_the_graph_shows_its_focus(show):
    page = show()
    outline = "getComputedStyle(document.querySelector('#scroller')).outlineStyle"
    assert page.evaluate(outline) == "none"
    page.press("/", "Enter")
    assert page.evaluate(outline) == "solid"


def test_a_run_of_arrows_on_the_strip_is_one_step_back(show):
    page = show(stacks={}, samples=random_samples(300))
    page.evaluate("document.querySelector('#strip').focus()")
    page.press(*["ArrowRight"] * 4)
    assert page.text("#range") == "96 ms – 128 ms"
    page.back()
    assert " 300 samples" in page.text("#summary")


def test_the_keys_can_be_seen_in_a_narrow_window(show):
    page = show()
    page.resize(400, 600)
    page.click_on("#show-help")
    listed = page.bounds("#key-list")
    assert 0 < listed["left"] < listed["right"] < 400 and listed["height"] > 8 * ROW_HEIGHT
    assert "pick threads" in page.text("#key-list")
