"""`perk kmem` against planted leaks, a model of a heap, and perf."""

import os
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.heaps import Recording, allocate, heap_recording
from support.perfdata import MISC_KERNEL
from support.tools import PERK, as_root, need_library

CPU_TOPOLOGY, NUMA_TOPOLOGY = 13, 14
LOST_SAMPLES = 13

# Held bytes, held blocks, allocated bytes and calls, as planted_leak.cpp has them.
LEAKS = {
    name: (size * count, count, size * count, count)
    for name, size, count in [
        ("leak_malloc", 1001, 10),
        ("leak_calloc", 7 * 1002, 10),
        ("leak_memalign", 1003, 10),
        ("leak_posix_memalign", 1004, 10),
        ("leak_valloc", 1005, 10),
        ("leak_new", 1007, 10),
        ("leak_aligned_alloc", 1008, 10),
        ("leak_realloc_of_null", 1009, 10),
        ("leak_despite_failure", 1010, 10),
        ("leak_strdup", 11, 10),
        ("leak_aligned_new", 512, 10),
        ("leak_grown", 500000, 10),
        ("leak_in_thread", 1011, 3),
        ("leak_in_child", 1012, 1),
        ("leak_before_exec", 1013, 1),
        ("leak_after_exec", 1014, 1),
    ]
}
CHURN = {
    "churn_before_growth": (0, 0, 1000, 10),
    "churn_posix_memalign": (0, 0, 20000, 10),
    "churn_new": (0, 0, 80, 10),
    "churn_in_threads": (0, 0, 150 * 4040, 300),
}


def holders(text):
    """By function or address: held, maybe held, blocks, allocated and hits."""
    sums = {}
    for *numbers, name in re.findall(r"^" + r" +(\d+) \|" * 5 + r" ([^+ ]+)", text, re.M):
        sums[name] = [a + int(b) for a, b in zip(sums.get(name, [0] * 5), numbers)]
    return sums


def assert_planted(done):
    found = holders(done.stdout)
    planted = {k: v for k, v in found.items() if k.startswith(("leak_", "churn_", "fail"))}
    assert planted == {k: [held, 0, *rest] for k, (held, *rest) in (LEAKS | CHURN).items()}
    assert "freed" not in done.stderr and "held" not in done.stderr


def folded(work, path, event):
    text = work.perk("export", "-i", path, "--format", "folded", "--event", event, "-o", "-").stdout
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in text.splitlines()}


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    need_library("zydis")
    need_library("libiberty")
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobes")
    return shared_work.build("planted_leak.cpp", "-O2", "-g", "-fomit-frame-pointer")


@as_root
def test_a_planted_leak_reaches_the_table_the_graph_and_every_view(work, program):
    work.perk("kmem", "record", "--malloc", "-o", "perf.data", program)
    assert_planted(work.perk("kmem", "stat", "--malloc", "-o", "bytes.data"))

    held = folded(work, "bytes.data", "malloc-bytes-held")
    for name, (size, *_) in LEAKS.items():
        caller = "work" if name == "leak_in_thread" else "main"
        assert sum(n for stack, n in held.items() if f";{caller};{name};" in stack) == size
    assert not any("churn_" in stack for stack in held)
    allocated = folded(work, "bytes.data", "malloc-bytes")
    assert sum(n for stack, n in allocated.items() if ";work;churn_in_threads;" in stack) == 606000

    periods = Counter()
    for line in work.perf("script", "-i", "bytes.data", "-F", "period,event").stdout.splitlines():
        periods[line.split()[1]] += int(line.split()[0])
    assert periods == {
        "malloc-bytes:": sum(allocated.values()),
        "malloc-bytes-held:": sum(held.values()),
    }

    work.perk("kmem", "stat", "--malloc", "-o", "held.svg", "--event", "malloc-bytes-held")
    graph = (work / "held.svg").read_text()
    assert "leak_grown" in graph and "churn_" not in graph


@as_root
def test_an_allocator_in_the_program_itself(work, program):
    """There operator new is probed too, and calls malloc."""
    static = work.build("planted_leak.cpp", "-O2", "-static")
    assert_planted(work.perk("kmem", "stat", f"--malloc={static}", static))


@as_root
@pytest.mark.parametrize("library", [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_operator_new_can_throw(work, program, library):
    """In both libraries it also jumps to other code, which then returns for it."""
    path = next(Path("/usr/lib").glob(f"*/{library}"), None)
    if library and not path:
        pytest.skip(f"{library} is not installed")
    built = work.build("failing_new.cpp", "-O2", *([] if library else ["-static"]))
    words = ["env", f"LD_PRELOAD={path}"] if library else []
    done = work.perk("kmem", "stat", f"--malloc={path or built}", *words, built)
    found = holders(done.stdout)
    assert "caught 3" in done.stdout
    assert found["leak_new"] == [300 * 1007, 0, 300, 300 * 1007, 300]
    assert found["churn_new"] == [0, 0, 0, 150 * (2**20 + 8), 300]
    assert "fail_new" not in found


@as_root
def test_a_running_process_in_one_step(work, program):
    os.mkfifo(work / "started")
    words, start = [program, "wait"], ("sh", "-c", ": >started; exec sleep 100")
    with subprocess.Popen(words, cwd=work.folder, env=work.environment) as process:
        try:
            done = work.perk("kmem", "stat", "--malloc", "-o", "a.html", "-p", process.pid, *start)
        finally:
            process.kill()
    assert_planted(done)
    assert "malloc-bytes-held" in (work / "a.html").read_text()


def without_page_callsites(text):
    """Where the kernel has moved, perf shows a wrong address for them."""
    return re.sub(r"(?m)^(.*\d \| +[A-Z/]+ \| .* \| )\S+$", r"\1", text)


@as_root
@pytest.mark.parametrize("recorder", ["perf", "perk"])
def test_the_text_is_perfs(work, recorder):
    work.need_perf_events()
    command = "sh", "-c", "ls /usr/bin | wc"
    if recorder == "perk":
        work.perk("kmem", "--slab", "--page", "record", "-o", "perf.data", *command)
    else:
        events = "kmem:kmalloc*,kmem:kfree,kmem:kmem_cache_*,kmem:mm_page_alloc,kmem:mm_page_free"
        work.perf_record("-g", "-m", "4M", "-e", events, *command)
    times = work.perf("script", "-F", "time").stdout.replace(":", "").split()
    span = f"{times[len(times) // 4]},{times[len(times) // 2]}"
    for flags in [
        "--caller --alloc",
        "--caller --raw-ip -s bytes,pingpong -l 7 --alloc -s callsite -l 20",
        f"--time {span} --caller",
        "--time 0.1,0.2 --slab --page --caller --alloc -l 3",  # when nothing happened
        "--page --slab --alloc -l 0",
        "--page --alloc -s migtype,page -l 30 --caller -s gfp",
        "--page --live --alloc",
    ]:
        theirs = work.perf("kmem", *flags.split(), "stat", status=None)
        ours = work.perk("kmem", *flags.split(), "stat")
        # perf gives up at a page that is freed with another order than it was allocated with.
        if theirs.returncode == 0 or "--page" not in flags:
            assert without_page_callsites(ours.stdout) == without_page_callsites(theirs.stdout)
        assert "only -a records those" in ours.stderr


@pytest.mark.parametrize("seed", range(4))
def test_threads_that_reuse_few_addresses(work, seed):
    chance, data = random.Random(seed), heap_recording()
    unused = {pid: list(range(16, 400, 16)) for pid in (10, 20)}
    owned = {10: {}, 20: {}}
    expected = {hex(caller): [0] * 5 for caller in range(0x100, 0x108)}

    def one_call(pid, tid):
        def hit(name, *values, **rest):
            data.hit(name, *values, pid=pid, tid=tid, **rest)

        caller, size = chance.randrange(0x100, 0x108), chance.randrange(1, 5000)
        old = chance.choice([0, *owned[pid]])
        earlier = owned[pid].pop(old, None)
        if chance.random() < 0.3:
            hit("uprobe:a:free", old)
            unused[pid] += [old] if old else []
            return
        hit("uprobe:a:realloc", old, size, caller=caller)
        yield
        new = unused[pid].pop(0) if unused[pid] and chance.random() < 0.8 else 0
        if chance.random() < 0.3:
            hit("uprobe:a:realloc", 0, size + 64, caller=0x999)
            yield
            hit("uretprobe:a:realloc", new)
        if new and old:
            unused[pid].insert(0, old)
        yield
        hit("uretprobe:a:realloc", new)
        if new:
            owned[pid][new] = caller, size
            expected[hex(caller)][3] += size
            expected[hex(caller)][4] += 1
        elif old:
            owned[pid][old] = earlier

    def thread(pid, tid):
        for _ in range(300):
            yield from one_call(pid, tid)

    threads = [thread(pid, pid + i) for pid in owned for i in range(3)]
    while threads:
        if next(chosen := chance.choice(threads), "done") == "done":
            threads.remove(chosen)
    for caller, size in (block for blocks in owned.values() for block in blocks.values()):
        expected[hex(caller)][0] += size
        expected[hex(caller)][2] += 1
    assert holders(data.stat(work, "--malloc").stdout) == expected


def test_a_free_that_may_be_lost_is_a_doubt(work):
    data = heap_recording()
    allocate(data, 0x100, 11, 16)
    data.hit("uprobe:a:realloc", 0, 999, caller=0x999)
    data.lose()
    data.hit("uretprobe:a:realloc", 32)  # perhaps of another call
    allocate(data, 0x200, 22, 48)
    done = data.stat(work, "--malloc", "-o", "bytes.data")
    assert holders(done.stdout) == {"0x100": [0, 11, 1, 11, 1], "0x200": [22, 0, 1, 22, 1]}
    assert "lost" in done.stderr and "may have been freed" in done.stderr
    for event, size in ("", 33), ("-held", 22), ("-maybe-held", 11):
        assert sum(folded(work, "bytes.data", f"malloc-bytes{event}").values()) == size

    # A ring that got no further record has not said when it lost one.
    data.side_band(LOST_SAMPLES, data.words(5), 10, 10, None)
    assert holders(data.stat(work, "--malloc").stdout)["0x200"] == [0, 22, 1, 22, 1]


def test_a_caller_whose_blocks_cannot_be_followed_is_a_doubt(work):
    data = heap_recording()
    allocate(data, 0x100, 1, 16)
    allocate(data, 0x100, 2, 32)
    allocate(data, 0x200, 4, 16)  # so the first was freed unseen
    data.hit("uprobe:a:posix_memalign", 8, caller=0x300)
    data.hit("uretprobe:a:posix_memalign", 0)
    done = data.stat(work, "--malloc")
    held = {name: numbers[:2] for name, numbers in holders(done.stdout).items()}
    assert held == {"0x100": [0, 2], "0x200": [4, 0], "0x300": [0, 8]}
    assert "could not be followed" in done.stderr


def test_a_new_program_or_process_has_a_heap_of_its_own(work):
    data = heap_recording()
    allocate(data, 0x100, 1, 16)
    data.comm(10, "second", exec=True)
    allocate(data, 0x100, 2, 16)
    data.exit(10, 1)
    data.fork(10, 1)
    data.hit("uprobe:a:free", 16)
    assert holders(data.stat(work, "--malloc").stdout) == {"0x100": [3, 0, 2, 3, 2]}


@pytest.mark.parametrize("is_whole_machine", [False, True])
def test_an_old_kernel_on_two_nodes(work, is_whole_machine):
    fields = "call_site ptr bytes_req bytes_alloc"
    data = Recording(
        {"kmem:kmalloc": fields, "kmem:kmalloc_node": f"{fields} node", "kmem:kfree": "ptr"}
    )
    data.features[CPU_TOPOLOGY] = data.pack("6I", 0, 0, 0, 0, 1, 1)  # each CPU has a socket
    data.features[NUMA_TOPOLOGY] = data.pack("I", 2) + b"".join(
        data.pack("IQQ", node, 0, 0) + data.string(str(node)) for node in (0, 1)
    )
    if is_whole_machine:
        data.comm(2, "kthreadd")
    data.hit("kmem:kmalloc", 0x100, 16, 24, 32, cpu=1, misc=MISC_KERNEL)
    for i, (cpu, node) in enumerate([(0, 0), (1, 1), (1, -1), (1, 0), (0, 1)]):
        data.hit("kmem:kmalloc_node", 0x200, 64 + i, 60, 64, node, cpu=cpu, misc=MISC_KERNEL)
    data.hit("kmem:kfree", 64, cpu=1, misc=MISC_KERNEL)
    text = data.stat(work, "--caller", "--held").stdout
    assert "Cross CPU allocations: 2/6" in text and "Net total bytes allocated: 288" in text
    assert re.search(r"0x200 +\| +320/64 +\| +300/60 +\| +5 \| +1 \| +6.250%", text)
    assert holders(text)["0x200"] == [*([256, 0] if is_whole_machine else [0, 256]), 4, 320, 5]


def test_pages_that_fail_split_or_have_no_known_kind(work):
    data = Recording(
        {"kmem:mm_page_alloc": "pfn order gfp_flags migratetype", "kmem:mm_page_free": "pfn order"}
    )
    for pfn, order, kind in (8, 2, 0), (16, 0, 0), (17, 0, 0), (-1, 3, 0), (32, 12, 99):
        data.hit("kmem:mm_page_alloc", pfn, order, 0xDC0, kind)
    for pfn in 8, 9, 16:
        data.hit("kmem:mm_page_free", pfn, 0)
    text = data.stat(work, "--page", "--live", "--alloc").stdout
    assert "# 00000dc0: K|Z: GFP_KERNEL|__GFP_ZERO|0x80" in text
    assert re.findall(r"^ +(\d+) \| +(\d+) \|", text, re.M) == [("32", "16384"), ("17", "4")]
    assert re.search(r"free-only requests +: +1 +\[ +4 KB", text)
    assert re.search(r"allocation failures +: +1 +\[ +32 KB", text)


@pytest.mark.parametrize(
    "words, message",
    [
        ("stat", "It has those of --malloc"),
        ("stat --page -s frag", "'frag' is no key here"),
        ("stat --malloc --alloc", "for the kernel's allocators"),
        ("stat --malloc -g", "is for a command"),
        ("stat --malloc --event x", "add -o FILE.html"),
        ("stat --malloc -o perf.data", "perf.data"),
        ("record --malloc --call-graph fp true", "miss the caller of malloc"),
        ("record --malloc -t 1", "would miss the frees"),
        ("record --malloc=/bin/true true", "has no malloc"),
    ],
)
def test_what_cannot_work_is_refused(work, words, message):
    heap_recording().write(work / "perf.data")
    assert message in work.perk_error("kmem", *words.split())


def test_a_pipe_in_and_out(work):
    data = heap_recording()
    allocate(data, 0x100, 7, 16)
    stream = work.run(
        PERK, "kmem", "stat", "--malloc", "-o", "-", input=data.pipe_bytes(), text=False
    )
    (work / "bytes.data").write_bytes(stream.stdout)
    assert sum(folded(work, "bytes.data", "malloc-bytes-held").values()) == 7
