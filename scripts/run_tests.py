"""Runs a build's tests through CTest, then lists and counts their cases, skipped ones included.

With PERK_EXPECTED_SKIPS naming a file like .ci/expected-skips, any other skip is a failure.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

PROGRAM_TIMEOUT_SECONDS = 900
RERUNS = 2
GUESTS = "^guest_"  # these run only for a pattern that starts like this
WHOLE_PROGRAM = "the program as a whole"
# A sanitizer's report, a hang, or an assertion on the status of a process that a fault ended.
FAULT = re.compile(r"\wSanitizer|runtime error|Segmentation fault|TimeoutExpired| -(6|7|11) (==|>)")


@dataclass(frozen=True)
class Case:
    name: str
    outcome: str
    reason: str = ""
    may_be_chance: bool = False


def pytest_cases(report: Path) -> Iterator[Case]:
    """Reads the JUnit report that pytest wrote."""
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.get("name", "")
        if case.find("error") is not None:
            yield Case(name, "failed")
        elif (failure := case.find("failure")) is not None:
            is_statistical = case.find("properties/property[@name='statistical']") is not None
            is_fault = FAULT.search(f"{failure.get('message')} {failure.text}")
            yield Case(name, "failed", may_be_chance=is_statistical and not is_fault)
        elif (skip := case.find("skipped")) is not None:
            yield Case(name, "skipped", skip.get("message", ""))
        else:
            yield Case(name, "passed")


def cmocka_cases(log: str) -> Iterator[Case]:
    """Reads cmocka's usual output, where a skipped case has printed its reason last."""
    outcomes = {"[       OK ]": "passed", "[  FAILED  ]": "failed", "[  SKIPPED ]": "skipped"}
    running = reason = ""
    for line in log.splitlines():
        mark, rest = line[:12], line[13:]
        if mark == "[ RUN      ]":
            running, reason = rest, ""
        elif running and mark in outcomes:
            yield Case(running, outcomes[mark], reason if outcomes[mark] == "skipped" else "")
            running = ""
        else:
            reason = line


def cases_of(program: ElementTree.Element, reports: Path) -> list[Case]:
    report = reports / f"{program.get('name')}.xml"
    log = program.findtext("system-out", "")
    cases = list(pytest_cases(report) if report.exists() else cmocka_cases(log))
    # A crash, a timeout or a leak fails the program and none of its cases.
    if program.get("status") != "run" and all(case.outcome != "failed" for case in cases):
        cases.append(Case(WHOLE_PROGRAM, "failed"))
    return cases


def run_programs(build: Path, pattern: str, pytest_options: str = "") -> dict[str, list[Case]]:
    reports = build.resolve() / "tests" / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir(parents=True)
    subprocess.run(
        ["ctest", "--test-dir", str(build), "--tests-regex", pattern]
        + ([] if pattern.startswith(GUESTS) else ["--exclude-regex", GUESTS])
        + ["--parallel", str(len(os.sched_getaffinity(0))), "--no-tests=error"]
        + ["--timeout", str(PROGRAM_TIMEOUT_SECONDS), "--output-on-failure"]
        + ["--test-output-size-passed", str(1 << 24), "--test-output-size-failed", str(1 << 24)]
        + ["--output-junit", str(reports / "ctest.xml")],
        env=os.environ | {"PYTEST_ADDOPTS": pytest_options},
    )
    return {
        program.get("name", ""): cases_of(program, reports)
        for program in ElementTree.parse(reports / "ctest.xml").iter("testcase")
    }


def settle_chance(build: Path, name: str, cases: list[Case]) -> list[Case]:
    """A statistical case that fails, and then passes in each rerun, is only called unsteady."""
    unlucky = {case.name for case in cases if case.may_be_chance}
    for _ in range(RERUNS):
        if unlucky:
            again = run_programs(build, f"^{name}$", "-m statistical")[name]
            unlucky &= {case.name for case in again if case.outcome == "passed"}
    return [replace(case, outcome="unsteady") if case.name in unlucky else case for case in cases]


def read_expected_skips(path: str, build: Path) -> list[str]:
    """The patterns of "PROGRAM: REASON" that the file allows in this build."""
    lines = Path(path).read_text().splitlines()
    rows = (line.split(maxsplit=1) for line in lines if line.strip() and line[0] != "#")
    return [pattern for builds, pattern in rows if fnmatch(build.resolve().name, builds)]


def fail_unexpected_skip(name: str, case: Case, expected: list[str]) -> Case:
    if case.outcome != "skipped" or any(fnmatch(f"{name}: {case.reason}", p) for p in expected):
        return case
    return Case(case.name, "failed", f"an unexpected skip: {case.reason}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", help="run the programs whose names match")
    arguments = parser.parse_args()

    programs = run_programs(arguments.build, arguments.pattern or ".")
    results = {name: settle_chance(arguments.build, name, programs[name]) for name in programs}
    if path := os.environ.get("PERK_EXPECTED_SKIPS"):
        expected = read_expected_skips(path, arguments.build)
        for name, cases in results.items():
            cases[:] = (fail_unexpected_skip(name, case, expected) for case in cases)

    counts = Counter({"passed": 0, "failed": 0, "skipped": 0})
    print()
    for name, cases in results.items():
        for case in cases:
            counts[case.outcome] += 1
            if case.outcome != "passed":
                reason = f" ({case.reason})" if case.reason else ""
                print(f"{case.outcome}: {name}: {case.name}{reason}")
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts["failed"] > 0 or not programs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as leftovers:
        os.environ["PERK_TEST_LEFTOVERS"] = leftovers  # see tests/conftest.py
        sys.exit(main())
