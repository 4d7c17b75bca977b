"""Programs and debug files in other places and forms, and from other toolchains."""

import http.server
import platform
import shutil
import threading

import pytest

from support.lookup import build_id, functions
from support.perfdata import PerfData
from support.tools import need, need_library

BASE = 0x7F0000000000
C = """__attribute__((noinline)) static int hot(int n) { static volatile int v; return v += n; }
       int main(int count, char **words) { return hot(count); }"""
CPP = "namespace demo { " + C.replace("int main", "} using namespace demo; int main")
RUST = "#[inline(never)] fn hot() { println!(); } fn main() { hot() }"
GO = "package main\n//go:noinline\nfunc hot() { println() }\nfunc main() { hot() }\n"


def record_hot(work, program, with_id=True):
    """Makes up a recording with one sample in hot()."""
    [offset] = [
        at
        for name, at in functions(work, program).items()
        if name.split(".")[0] == "hot" or name == "main.hot" or "3hot" in name
    ]
    data = PerfData()
    event = data.add_event()
    data.comm(7, "demo")
    own_id = bytes.fromhex(build_id(work, program)) if with_id else b""
    data.mmap2(7, BASE, 1 << 32, str(program), build_id=own_id)
    data.sample(event, 7, BASE + offset)
    data.write(work / "perf.data")


def name(work, *flags, **options):
    return work.perk("script", "-Fip,sym", *flags, **options).stdout.split()[1]


@pytest.fixture
def program(work):
    (work / "hot.c").write_text(C)
    work.run(need("gcc"), "-g", "-rdynamic", "-Wl,--build-id", "hot.c", "-o", "hot")
    record_hot(work, work / "hot")
    (work / "saved/deep").mkdir(parents=True)
    return work / "hot"


def split(work, program, debug):
    work.run(need("objcopy"), "--only-keep-debug", program, debug)
    work.run("objcopy", "--strip-all", program)
    assert name(work) == "[unknown]"


def test_symfs(work, program):
    moved = work / f"saved{program}"
    debug = work / f"saved/usr/lib/debug/.build-id/{build_id(work, program)[:2]}"
    for folder in moved.parent, debug:
        folder.mkdir(parents=True)
    split(work, program, debug / f"{build_id(work, program)[2:]}.debug")
    program.rename(moved)
    assert name(work, "--symfs=saved") == "hot"


def test_symbol_dir_by_build_id(work, program):
    split(work, program, "saved/deep/any-name")
    assert name(work, "--symbol-dir=saved") == "hot"
    program.rename(work / "saved/deep/renamed")
    work.run("gcc", "-Dhot=wrong", "hot.c", "-o", "saved/hot")
    assert name(work, "--symbol-dir=saved") == "hot"
    shutil.rmtree(work / "saved/deep")
    assert name(work, "--symbol-dir=saved") == "[unknown]"


def test_symbol_dir_by_name(work, program):
    record_hot(work, program, with_id=False)
    program.rename(work / "saved/hot")
    assert (name(work), name(work, "--symbol-dir=saved")) == ("[unknown]", "hot")


def test_mini_debug_info(work, program):
    need_library("liblzma")
    split(work, program, "mini")
    work.run("objcopy", "--strip-all", "--keep-symbol=hot", "mini")
    work.run(need("xz"), "mini")
    work.run("objcopy", "--add-section=.gnu_debugdata=mini.xz", program)
    assert name(work) == "hot"

    (work / "cut.xz").write_bytes((work / "mini.xz").read_bytes()[:-40])
    work.run("objcopy", "--update-section=.gnu_debugdata=cut.xz", program)
    assert name(work) == "[unknown]"


def test_debuginfod(work, program):
    need_library("libdebuginfod")
    served = work / "served/buildid" / build_id(work, program)
    served.mkdir(parents=True)
    split(work, program, served / "debuginfo")
    program.rename(served / "executable")

    def handle(*request):
        return http.server.SimpleHTTPRequestHandler(*request, directory=work / "served")

    with http.server.HTTPServer(("127.0.0.1", 0), handle) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        found = name(work, env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"})
        server.shutdown()
    assert (found, name(work)) == ("hot", "[unknown]")


@pytest.mark.parametrize(
    "command, source, expected",
    [
        ("gcc -O2 -fuse-ld=bfd -no-pie -gdwarf-4 hot.c", C, "hot"),
        ("gcc -fuse-ld=mold -pie -gdwarf-5 -flto hot.c", C, "hot"),
        ("gcc -m32 -nostdlib -Wl,-e,main -g hot.c", C, "hot"),
        ("clang -O2 -fuse-ld=lld -pie -gdwarf-5 -flto hot.c", C, "hot"),
        ("clang++ -fuse-ld=mold -no-pie -gdwarf-4 hot.cpp", CPP, "demo::hot"),
        ("g++ -fuse-ld=lld -pie -g hot.cpp", CPP, "demo::hot"),
        ("rustc -g demo.rs", RUST, "demo::hot"),
        ("rustc -g -Csymbol-mangling-version=v0 demo.rs", RUST, "demo::hot"),
        ("go build hot.go", GO, "main.hot"),
    ],
    ids=lambda value: value if " -" in value or "go build" in value else "",
)
def test_toolchains(work, command, source, expected):
    if "::" in expected:
        need_library("libiberty")
    tool, *flags, file = command.split()
    for flag in flags:
        if flag.startswith("-fuse-ld="):
            need("ld." + flag.removeprefix("-fuse-ld="))
    if "-m32" in flags and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 machine")
    (work / file).write_text(source)
    work.run(need(tool), *flags, "-o", "hot", file)
    record_hot(work, work / "hot", with_id=False)
    assert name(work) == expected
