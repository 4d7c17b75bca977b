"""Runs a build's tests through CTest, then lists and counts their cases, skipped ones included."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

PROGRAM_TIMEOUT_SECONDS = 900
WHOLE_PROGRAM = "the program as a whole"
# A sanitizer's report, or an assertion on the status of a process that a fault ended.
FAULT = re.compile(r"\wSanitizer|runtime error|Segmentation fault| -(6|7|11) (==|>)")


@dataclass(frozen=True)
class Case:
    name: str
    outcome: str
    reason: str = ""


@dataclass(frozen=True)
class Program:
    cases: list[Case]
    log: str

    @property
    def has_failed(self) -> bool:
        return any(case.outcome == "failed" for case in self.cases)


def pytest_cases(report: Path) -> Iterator[Case]:
    """Reads the JUnit report that pytest wrote."""
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.get("name", "")
        if case.find("failure") is not None or case.find("error") is not None:
            yield Case(name, "failed")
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
            yield Case(running, outcomes[mark], reason)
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


def run_programs(build: Path, pattern: str) -> dict[str, Program]:
    reports = build.resolve() / "tests" / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir(parents=True)
    subprocess.run(
        ["ctest", "--test-dir", str(build), "--tests-regex", pattern]
        + ["--parallel", str(len(os.sched_getaffinity(0))), "--no-tests=error"]
        + ["--timeout", str(PROGRAM_TIMEOUT_SECONDS), "--output-on-failure"]
        + ["--test-output-size-passed", str(1 << 24), "--test-output-size-failed", str(1 << 24)]
        + ["--output-junit", str(reports / "ctest.xml")]
    )
    return {
        program.get("name", ""): Program(
            cases_of(program, reports), program.findtext("system-out", "")
        )
        for program in ElementTree.parse(reports / "ctest.xml").iter("testcase")
    }


def settle(build: Path, name: str, program: Program) -> list[Case]:
    """Sampling is a matter of chance, and so is some of stock perf's output. So a case that fails
    without a crash, and then passes in two more runs, is only called unsteady."""
    has_crashed = FAULT.search(program.log) or Case(WHOLE_PROGRAM, "failed") in program.cases
    if has_crashed or not program.has_failed:
        return program.cases
    if any(run_programs(build, f"^{name}$")[name].has_failed for _ in range(2)):
        return program.cases
    return [replace(c, outcome="unsteady") if c.outcome == "failed" else c for c in program.cases]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", help="run the programs whose names match")
    arguments = parser.parse_args()

    programs = run_programs(arguments.build, arguments.pattern or ".")
    results = {name: settle(arguments.build, name, programs[name]) for name in programs}

    counts = Counter({"passed": 0, "failed": 0, "skipped": 0})
    print()
    for name, cases in results.items():
        for case in cases:
            counts[case.outcome] += 1
            if case.outcome != "passed":
                reason = f" ({case.reason})" if case.outcome == "skipped" and case.reason else ""
                print(f"{case.outcome}: {name}: {case.name}{reason}")
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts["failed"] > 0 or not programs)


if __name__ == "__main__":
    sys.exit(main())
