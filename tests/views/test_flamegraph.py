"""The command, and the picture as it is without a browser."""

import shutil
import signal
import subprocess

import pytest

from support.flames import AWKWARD_NAMES, NEW, OLD, STACKS, draw, read_colours, read_picture, totals
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, PerfData, Sample
from support.tools import PERK

WIDTH = 1200
TWO_EVENTS = {"cpu-clock": STACKS, "page-faults:u": {("app", "touch"): [7]}}


def widths(path):
    return {stack: width for stack, (width, _) in read_picture(path).items()}


def test_widths_are_summed_periods(work):
    draw(work, "out.svg")
    expected = {stack: period * WIDTH / 1000 for stack, period in totals(STACKS).items()}
    assert widths(work / "out.svg") == pytest.approx(expected)
    _, title = read_picture(work / "out.svg")["app", "main", "parse"]
    assert title.startswith("parse\n30.00% total, 10.00% self, 3 samples\nfunction in ")


def test_samples_without_stacks_are_drawn_by_thread_and_function(work):
    draw(work, "out.svg", callers=False)
    drawn = widths(work / "out.svg")
    assert (drawn["app", "alloc"], drawn["helper", "alloc"]) == (0.35 * WIDTH, 0.2 * WIDTH)
    assert "recorded without stacks" in (work / "out.svg").read_text()


def test_unnamed_code_is_grouped_by_binary_and_the_kernel_is_marked(work):
    data = PerfData()
    event = data.add_event("cpu-clock", Sample.BASIC | Sample.CALLCHAIN)
    data.comm(7, "app")
    data.mmap2(7, 0x1000, 0x1000, "/missing/liba.so")
    data.mmap2(7, 0x2000, 0x1000, "/missing/libb.so")
    kernel = 0xFFFF_9000_0000_0000
    for at in range(3):
        chain = [CONTEXT_USER, 0x2010 + at, 0x1100 + at, 0x1200]
        data.sample(event, 7, chain[1], callchain=chain)
    data.sample(event, 7, kernel, callchain=[CONTEXT_KERNEL, kernel, *chain], misc=MISC_KERNEL)
    data.write(work / "perf.data")
    work.perk("flamegraph", "-o", "out.svg")
    frames = read_picture(work / "out.svg")
    assert len(frames) == 4 and frames["app", "[liba.so]", "[libb.so]"][0] == WIDTH
    width, title = frames[max(frames, key=len)]
    assert width == WIDTH / 4 and "\nkernel in " in title


def test_frames_too_narrow_to_see_are_left_out(work):
    draw(work, "out.svg", stacks={("app", "main", f"f{i}"): [1] for i in range(5000)})
    assert widths(work / "out.svg") == {("app",): WIDTH, ("app", "main"): WIDTH}


def test_names_stay_text(work):
    shown = AWKWARD_NAMES | {"\uffff".encode(): r"\xef\xbf\xbf"}
    draw(work, "out.svg", "--title", "]]>&<\n", stacks={(name, "a<b>&"): [1] for name in shown})
    assert {(name, "a<b>&") for name in shown.values()} <= set(widths(work / "out.svg"))


def test_events_are_never_mixed(work):
    assert "drawing only cpu-clock" in draw(work, "out.svg", events=TWO_EVENTS).stderr
    assert set(widths(work / "out.svg")) == set(totals(STACKS))
    draw(work, "out.svg", "--event", "page-faults", events=TWO_EVENTS)
    assert widths(work / "out.svg") == {("app",): WIDTH, ("app", "touch"): WIDTH}
    assert "page-faults:u · 1 sample<" in (work / "out.svg").read_text()


@pytest.mark.parametrize("output", ["out.svg", "out.html"])
def test_output_is_the_same_for_any_jobs(work, output):
    stacks = {(f"t{i % 5}", f"a{i % 31}", f"b{i % 97}"): [i + 1] * 2 for i in range(6000)}
    outputs = set()
    for jobs in (1, 4):
        draw(work, output, "--jobs", jobs, stacks=stacks)
        outputs.add((work / output).read_bytes())
    assert len(outputs) == 1


def test_the_page_does_not_grow_with_the_samples(work):
    sizes = []
    for count in (2000, 32000):
        times = (2 * 10**9 + i * 10**9 // count for i in range(count))
        samples = [(time, i % 2, ("app", f"f{i % 3}"), 1000) for i, time in enumerate(times)]
        draw(work, "out.html", stacks={}, samples=samples)
        sizes.append((work / "out.html").stat().st_size)
    assert sizes[1] - sizes[0] < 2 * 2 * 3 * 128  # two more digits for each thread, stack and slice


@pytest.mark.parametrize("depth, is_cut", [(126, False), (127, True), (128, False)])
def test_a_stack_at_the_kernels_limit_is_cut(work, depth, is_cut):
    notes = draw(work, "out.svg", stacks={("app", *["f"] * depth): [1] * 10}).stderr
    assert (("app", "[cut]", "f") in widths(work / "out.svg")) == is_cut
    assert ("perf_event_max_stack" in notes) == is_cut


def test_several_recordings_are_merged_by_the_names_of_their_events(work):
    more = {("app", "main", "parse"): [500], ("other", "main"): [500]}
    others = {"host.data": {"events": {"page-faults": {("app", "touch"): [7]}, "cpu-clock": more}}}
    draw(work, "out.svg", "-i", "host.data", others=others)
    expected = {path: sum * WIDTH / 2000 for path, sum in (totals(STACKS) + totals(more)).items()}
    assert widths(work / "out.svg") == pytest.approx(expected)
    done = draw(work, "out.svg", "-i", "host.data", "-e", "page-faults", others=others)
    assert "known.data has no samples of page-faults" in done.stderr


def draw_diff(work, old, new, **options):
    others = {"old.data": old}
    return draw(work, "out.svg", "--diff", "old.data", others=others, **new, **options)


def test_a_diff_shows_absolute_change_and_not_noise(work):
    draw_diff(work, {"stacks": OLD}, {"stacks": NEW})
    frames, colours = read_picture(work / "out.svg"), read_colours(work / "out.svg")
    said = {path[-1]: title.split("\n")[1] for path, (_, title) in frames.items()}
    assert said == {
        "v1 → v2": "total 603 ms → 1.01 s: +407 ms, +67.5%",
        "main": "total 603 ms → 1.01 s: +407 ms, +67.5%",
        "slower": "total 200 ms → 700 ms: +500 ms, +250.0%",
        "steady": "total 200 ms → 210 ms: within sampling noise",
        "removed": "total 200 ms → 0 ns: −200 ms, gone",
        "added": "total 0 ns → 100 ms: +100 ms, new",
        "rare": "total 3 ms → 0 ns: within sampling noise",
    }
    assert frames["v1 → v2", "main", "removed"][0] == pytest.approx(WIDTH * 200 / 1613, abs=0.01)
    warmth = {name: red - blue for name, (red, _, blue) in colours.items()}
    assert warmth["added"] > warmth["slower"] > warmth["main"] > 0 > warmth["removed"]
    assert warmth["steady"] == warmth["rare"] == 0
    assert ">slower +500 ms<" in (work / "out.svg").read_text()


def test_a_diff_sees_a_slowdown_that_leaves_the_shares_alone(work):
    draw_diff(work, {"stacks": OLD}, {"stacks": {path: 2 * each for path, each in OLD.items()}})
    assert "+200 ms, +100.0%" in read_picture(work / "out.svg")["v1", "main", "steady"][1]


def test_a_diff_needs_an_event_that_both_have(work):
    notes = draw_diff(work, {"events": {"page-faults": OLD}}, {"stacks": NEW}, status=1).stderr
    assert "known.data did not record page-faults" in notes and not (work / "out.svg").exists()
    draw_diff(work, {"events": {"page-faults": OLD, "cpu-clock": OLD}}, {"stacks": NEW})
    assert "cpu-clock · 603 ms → 1.01 s" in (work / "out.svg").read_text()


def test_a_missing_old_recording_is_refused_before_the_command_runs(work):
    assert "none.data" in work.perk_error("flamegraph", "--diff", "none.data", "touch", "ran")
    assert not (work / "ran").exists()


@pytest.mark.parametrize(
    "flags, stacks, message",
    [
        (["--event", "cpu-clok"], STACKS, "did you mean 'cpu-clock'"),
        (["-F", "99"], STACKS, "need a command"),
        (["--no-runtimes"], STACKS, "need a command"),
        (["--diff", "out.html"], STACKS, "choose another name"),
        (["--", "true"], STACKS, "not both"),
        (["--event", "cpu-clock"], {}, "no samples"),
        ([], {("app", "a"): [2**63], ("app", "b"): [2**63]}, "damaged"),
    ],
)
def test_a_failure_keeps_the_earlier_output(work, flags, stacks, message):
    (work / "out.html").write_text("earlier")
    assert message in draw(work, "out.html", *flags, stacks=stacks, status=1).stderr
    assert (work / "out.html").read_text() == "earlier"
    assert {path.name for path in work.folder.iterdir()} == {"known.data", "out.html"}


@pytest.mark.parametrize("output, message", [("out.png", ".svg"), ("none/out.svg", "none/out.svg")])
def test_a_bad_output_is_refused_before_the_command_runs(work, output, message):
    assert message in work.perk_error("flamegraph", "-o", output, "--", "touch", "ran")
    assert not (work / "ran").exists()


@pytest.fixture
def scratch(work):
    """The TMPDIR of a test that records, which must end up empty."""
    work.need_perf_events()
    (work / "scratch").mkdir()
    work.environment["TMPDIR"] = str(work / "scratch")
    yield
    assert not list((work / "scratch").iterdir())


@pytest.mark.parametrize(
    "flags, path, kind",
    [
        ([], ";main;outer;inlined_spin", "inlined"),
        (["--no-inline"], ";main;outer", "function"),
    ],
)
def test_a_failing_command_without_frame_pointers_is_drawn(work, scratch, flags, path, kind):
    program = work.build("flame_stacks.c", "-O1", "-g", "-fomit-frame-pointer")
    work.perk("flamegraph", *flags, "-o", "out.svg", "--", program, 3, status=3)
    frames = read_picture(work / "out.svg")
    hottest = max((stack for stack in frames if frames[stack][0] > 0.6 * WIDTH), key=len)
    assert hottest[0] == "flame_stacks" and ";".join(hottest).endswith(path)
    assert frames[hottest][1].endswith(f"\n{kind} in flame_stacks")


@pytest.mark.parametrize("flag, title", [("-p", "process"), ("-t", "thread")])
def test_a_running_process_is_drawn(work, scratch, flag, title):
    spin = ["sh", "-c", "echo; while :; do :; done"]
    wait = 'while [ "$(cut -d" " -f14 /proc/$0/stat)" -lt $((start + 10)) ]; do sleep .02; done'
    script = f'start=$(cut -d" " -f14 /proc/$0/stat); {wait}'
    with subprocess.Popen(spin, env=work.environment, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            command = ("sh", "-c", script, process.pid)
            work.perk("flamegraph", flag, process.pid, "-o", "out.svg", "--", *command)
        finally:
            process.kill()
    assert {stack[0] for stack in read_picture(work / "out.svg") if stack} == {"sh"}
    assert f"{title} {process.pid}" in (work / "out.svg").read_text()


def test_a_renamed_program_is_compared_with_its_earlier_recording(work, scratch):
    program = work.build("flame_stacks.c", "-O1", "-g")
    shutil.copy(program, work / "renamed")
    work.perk("record", "-e", "cpu-clock", "--call-graph", "auto", "--", program, 0)
    flags = ["--diff", "perf.data", "-e", "cpu-clock", "-o", "out.svg"]
    work.perk("flamegraph", *flags, "--", "./renamed", 0)
    frames = read_picture(work / "out.svg")
    hottest = max((stack for stack in frames if frames[stack][0] > 0.6 * WIDTH), key=len)
    assert (hottest[0], hottest[-1]) == ("flame_stacks → renamed", "inlined_spin")
    assert frames[hottest][1].endswith(" in flame_stacks → renamed")


def test_a_command_too_short_to_sample_still_gives_its_status(work, scratch):
    rarely = ["-e", "cpu-clock", "-c", 10**10]
    done = work.perk("flamegraph", *rarely, "-o", "out.svg", "sh", "-c", "exit 5", status=5)
    assert "has no samples" in done.stderr and read_picture(work / "out.svg") == {}


def test_a_missing_command_draws_nothing(work, scratch):
    assert "no-such" in work.perk("flamegraph", "--", "no-such", status=127).stderr
    assert not (work / "flamegraph.html").exists()


def test_a_signal_ends_the_recording_and_it_is_drawn(work, scratch):
    words = [PERK, "flamegraph", "--", "sh", "-c", "echo started; exec sleep 60"]
    options = {"cwd": work.folder, "env": work.environment, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, **options) as perk:
        assert perk.stdout.readline() == b"started\n"
        perk.terminate()
    assert perk.returncode == 128 + signal.SIGTERM and (work / "flamegraph.html").exists()


def test_a_recording_without_samples_gives_an_empty_graph(work):
    assert "no samples" in draw(work, "out.html", stacks={}).stderr
    assert "</html>" in (work / "out.html").read_text()
