"""Runs a build's tests through CTest, then lists and counts their cases, skipped ones included."""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

PROGRAM_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Case:
    name: str
    outcome: str
    reason: str = ""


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
        cases.append(Case("the program as a whole", "failed"))
    return cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", help="run the programs whose names match")
    arguments = parser.parse_args()

    reports = arguments.build.resolve() / "tests" / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir(parents=True)
    ctest = subprocess.run(
        ["ctest", "--test-dir", arguments.build, "--tests-regex", arguments.pattern or "."]
        + ["--parallel", str(len(os.sched_getaffinity(0))), "--no-tests=error"]
        + ["--timeout", str(PROGRAM_TIMEOUT_SECONDS), "--output-on-failure"]
        + ["--test-output-size-passed", str(1 << 24), "--test-output-size-failed", str(1 << 24)]
        + ["--output-junit", reports / "ctest.xml"]
    )

    counts = {"passed": 0, "failed": 0, "skipped": 0}
    print()
    for program in ElementTree.parse(reports / "ctest.xml").iter("testcase"):
        for case in cases_of(program, reports):
            counts[case.outcome] += 1
            if case.outcome != "passed":
                reason = f" ({case.reason})" if case.outcome == "skipped" and case.reason else ""
                print(f"{case.outcome}: {program.get('name')}: {case.name}{reason}")
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return ctest.returncode


if __name__ == "__main__":
    sys.exit(main())
