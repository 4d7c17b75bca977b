"""Runs a scenario once for each call that can fail in it, and judges what came of each run.

PERK_FAULTS says which calls: `sites`, the default, takes one for each place in perk that makes
them; `stacks` one for each distinct stack; `all` every call.
"""

import bisect
import errno
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from support.tools import BUILD, need

DEPTH = os.environ.get("PERK_FAULTS", "sites")
PROGRAMS = BUILD / "tests/faults"
EARLIER_OUTPUT = b"the output of an earlier run\n"
SHORT_WRITE = 0
ERRORS = {
    "allocation": [errno.ENOMEM],
    "task": [errno.EAGAIN],
    "write": [errno.ENOSPC, errno.EIO, SHORT_WRITE],
    "file": [errno.ENOSPC],
    "hook": [errno.EIO],
}
CAUSES = {
    errno.ENOMEM: "(out of|no|not enough|allocate) memory|MemoryError|cannot start a thread",
    errno.EAGAIN: "Resource temporarily unavailable",
    errno.ENOSPC: "No space left on device",
    errno.EIO: "Input/output error",
    SHORT_WRITE: "(?!)",
}
# These only pass a failure on, so the place that counts is their caller.
PLUMBING = re.compile(
    r"is_chosen|__wrap_|hook_|__interceptor_|(m|c|re)alloc|strn?dup|mem_|vec_|text_|arena_|map_"
    r"|intern|add_block|file_write_all|sink_flush|write_stdout|write_staged|thread_start|kernel_"
)
# A sanitizer stops the program when it has no memory itself.
SANITIZER = re.compile(r"_ZN\d+__(asan|lsan|sanitizer)")
LIBRARY = "(library)"
TIMED_OUT = 124
CRASH = "a crash or a leak"
EXITED = "an exit before the end of main"
VAGUE = "a failure that does not name its cause"
WRONG = "success with other output"


@dataclass
class Result:
    folder: Path
    status: int
    stdout: bytes
    stderr: str
    log: list
    files: dict


def exact_output(result):
    return result.stdout, result.files


@dataclass
class Scenario:
    """Runs in a new folder beside the inputs, in which `output` is there already."""

    words: str
    output: str = "out"
    earlier: bytes = EARLIER_OUTPUT
    stdin: bytes = b""
    # What of a successful run must be as in one without a fault.
    essence: Callable = exact_output
    # Whether a failed run may leave this in place of the earlier output.
    may_leave: Callable = lambda result: False
    # Whether it is the command's job to say on standard output what failed.
    lists_failures: bool = False
    environment: dict = field(default_factory=dict)
    program: str = "faulty_perk"


@dataclass
class Fault:
    kind: str
    stack: str
    nth: int
    error: int
    frames: list
    functions: list

    def site(self):
        own = (f for f, name in zip(self.frames, self.functions) if is_perks(name))
        return self.kind, self.error, next(own, None), self.is_in_library()

    def is_in_library(self):
        return next(name for name in self.functions if not PLUMBING.match(name)) == LIBRARY

    def __str__(self):
        names = " < ".join([name for name in self.functions[2:] if name != LIBRARY][:7])
        inside = " in a library" if self.is_in_library() else ""
        return f"FAULT='{self.stack} {self.nth} {self.error}', {self.kind}{inside}: {names}"


def is_perks(function):
    return function != LIBRARY and not PLUMBING.match(function)


@functools.cache
def function_namer(program):
    listing = subprocess.check_output([need("nm"), "-n", PROGRAMS / program], text=True)
    symbols = [line.split() for line in listing.splitlines() if line[0] != " "]
    base = next(int(at, 16) for at, _, name in symbols if name == "__executable_start")
    starts = [int(at, 16) - base for at, _, _ in symbols]
    return lambda frame: LIBRARY if frame < 0 else symbols[bisect.bisect(starts, frame - 1) - 1][2]


class Sweeper:
    def __init__(self, work, is_beyond_perk):
        self.work = work
        self.is_beyond_perk = is_beyond_perk
        self.tried = set()
        self.injected = 0

    def run(self, scenario, fault=None):
        folder = Path(tempfile.mkdtemp(dir=self.work.folder))
        home = folder / "home"
        home.mkdir()
        (folder / scenario.output).write_bytes(scenario.earlier)
        environment = self.work.environment | scenario.environment
        environment |= {"HOME": str(home), "TMPDIR": str(folder), "FAULT_LOG": str(home / "log")}
        # Names would take longer than the run. To get them, repeat it with the FAULT that is shown.
        environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":symbolize=0"
        if fault:
            environment["FAULT"] = f"{fault.stack} {fault.nth} {fault.error}"
        # Files, since a workload that was left running would keep a pipe open.
        with open(home / "stdout", "wb") as stdout, open(home / "stderr", "wb") as stderr:
            status = subprocess.run(
                [need("timeout"), "-k", "5", "120", PROGRAMS / scenario.program]
                + shlex.split(scenario.words),
                cwd=folder,
                env=environment,
                input=scenario.stdin,
                stdout=stdout,
                stderr=stderr,
            ).returncode
        return Result(
            folder,
            status,
            (home / "stdout").read_bytes(),
            (home / "stderr").read_text(errors="replace"),
            [line.split() for line in (home / "log").read_text().splitlines()],
            {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()},
        )

    def faults(self, scenario, clean):
        name_of = function_namer(scenario.program)
        seen = Counter()
        for _, kind, stack, *frames in (line for line in clean.log if line[0] == "call"):
            frames = [int(frame) for frame in frames]
            functions = [name_of(frame) for frame in frames]
            for error in ERRORS[kind.partition(":")[0]]:
                fault = Fault(kind, stack, seen[stack], error, frames, functions)
                if any(map(SANITIZER.match, functions)):
                    continue
                key = scenario.program, fault.site() if DEPTH == "sites" else (stack, error)
                if DEPTH == "all" or key not in self.tried:
                    self.tried.add(key)
                    yield fault
            seen[stack] += 1

    def problems(self, scenario):
        """A line or a few for each fault that was not handled as it should be."""
        clean = self.run(scenario)
        assert clean.status == 0, clean.stderr
        expected = scenario.essence(clean)
        assert expected and any(line[0] == "call" for line in clean.log)

        def attempt(fault):
            result = self.run(scenario, fault)
            verdict = judge(scenario, fault, result, clean, expected)
            shutil.rmtree(result.folder)
            if self.is_beyond_perk(fault, verdict):
                verdict = None
            problem = verdict and f"{verdict}: {fault}\n{result.stderr[:1500]}"
            return ["injected"] in result.log, problem

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            outcomes = list(pool.map(attempt, self.faults(scenario, clean)))
        self.injected += sum(injected for injected, _ in outcomes)
        return [problem for _, problem in outcomes if problem]


def judge(scenario, fault, result, clean, expected):
    if "Sanitizer" in result.stderr or result.status < 0 and result.status != -signal.SIGKILL:
        return CRASH
    if result.status in (TIMED_OUT, -signal.SIGKILL):
        return "a hang"
    if result.log[-1:] == [] or result.log[-1][0] != "returned":
        return EXITED
    descriptors, has_child, has_guard = map(int, result.log[-1][1:])
    if descriptors > int(clean.log[-1][1]):
        return "a descriptor left open"
    if has_child:
        return "a child left behind"
    # A ring that stays mapped keeps its probes in use, so the guard removes them after the exit.
    if has_guard and fault.kind != "hook:munmap":
        return "a probe left behind"
    if set(result.files) - set(clean.files) or any(result.folder.rglob("*.tmp")):
        return "a file left behind"
    if scenario.lists_failures and re.search(CAUSES[fault.error], result.stdout.decode()):
        return None
    if result.status == 0:
        return None if scenario.essence(result) == expected else WRONG
    if not re.search(CAUSES[fault.error], result.stderr):
        return VAGUE
    if result.files.get(scenario.output) != scenario.earlier and not scenario.may_leave(result):
        return "the earlier output lost"
    return None
