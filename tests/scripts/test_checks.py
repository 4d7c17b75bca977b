"""The scripts that judge the project must be able to fail it."""

import sys

import pytest

from support.tools import BUILD, ROOT, TESTS, need

LAYER_CASES = [
    ("views/a.c", '#include "symbols/binary.h"\n#include <sys/stat.h>', ""),
    ("kernel/a.c", '#include "format/event.h"\nsyscall(SYS_perf_event_open);', ""),
    ("cli/a.c", '/* perf_event_open() */ puts("perf_event_open(2)");', ""),
    ("base/a.h", '\n#include "format/event.h"', "a.h:2: base may not use format"),
    ("views/deep/a.c", "# include <kernel/ring.h>", "views may not use kernel"),
    ("base/a.c", '#include "../cli/flags.h"', "without '..'"),
    ("record/a.c", "/*\n*/\nsyscall(__NR_perf_event_open);", "a.c:3: only kernel may call"),
    ("record/a.c", "hooks->perf_event_open(attr);", "only kernel may call"),
    ("util/a.c", "", "not in a known layer"),
]

CMOCKA_LOG = """[ RUN      ] good
[       OK ] good
[ RUN      ] absent
no such device
[  SKIPPED ] absent
[  SKIPPED ] 1 test(s), listed below:
[  SKIPPED ] absent
"""

PYTEST_MODULE = """import pytest
def test_good(): pass
def test_bad(): assert False
def test_absent(): pytest.skip("no such tool")
"""

COIN_MODULE = """import pytest
{}
def test_coin():
    with open("runs", "a") as runs:
        runs.write("x")
        assert runs.tell() not in {}, "{}"
"""


@pytest.mark.parametrize("path, source, fault", LAYER_CASES)
def test_the_layer_check(work, path, source, fault):
    file = work / "src" / path
    file.parent.mkdir(parents=True)
    file.write_text(source)
    script = ROOT / "scripts/check_layers.py"
    assert fault in work.run(sys.executable, script, "src", status=1 if fault else 0).stderr


@pytest.mark.parametrize(
    "first, second, fault",
    [
        ("struct row {\n};", "\nenum row { A };", "b.c:2: src/session/a.h:1 also has a type"),
        ("typedef VEC(int) rows;", "typedef int (*rows)(void *context);", "type called rows"),
        ("typedef int step(int row);", "struct step { int row; };", "type called step"),
        ("struct row { int a; };", "struct row; /* struct row { */ struct row r = {0};", ""),
        ("", '#include "session/batch.h"', "session/batch.h is private"),
        ('#include "session/batch.h"', '#include "session/a.h"', "session/a.h is private"),
        ("", '#include "session/a.h"', ""),
    ],
)
def test_type_names_and_private_headers(work, first, second, fault):
    for path, source in {"session/a.h": first, "session/batch.h": "", "views/b.c": second}.items():
        file = work / "src" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source)
    script = ROOT / "scripts/check_layers.py"
    assert fault in work.run(sys.executable, script, "src", status=1 if fault else 0).stderr


def test_cases_are_counted_and_a_program_that_dies_is_a_failure(work):
    need("ctest")
    (work / "log").write_text(CMOCKA_LOG)
    (work / "test_module.py").write_text(PYTEST_MODULE)
    (work / "CTestTestfile.cmake").write_text(
        'add_test(whole cat log)\nadd_test(leaky sh -c "cat log; exit 23")\n'
        f"add_test(py {sys.executable} -m pytest test_module.py --junit-xml=tests/reports/py.xml)\n"
    )
    done = work.run(sys.executable, ROOT / "scripts/run_tests.py", ".", status=None)
    assert done.returncode != 0
    assert done.stdout.endswith("\n3 passed, 2 failed, 3 skipped\n")
    assert "skipped: whole: absent (no such device)" in done.stdout
    assert "skipped: py: test_absent (no such tool)" in done.stdout
    assert "failed: leaky: the program as a whole" in done.stdout


def run_module(work, source, env=None):
    """Runs one pytest module, with the project's own settings."""
    need("ctest")
    (work / "test_module.py").write_text(source)
    (work / "CTestTestfile.cmake").write_text(
        f"add_test(py {sys.executable} -B -m pytest -c {TESTS}/pytest.ini -p no:cacheprovider"
        " -p conftest test_module.py --junit-xml=tests/reports/py.xml)\n"
        f"set_tests_properties(py PROPERTIES ENVIRONMENT PYTHONPATH={TESTS})\n"
    )
    env = {"PERK_BUILD": str(BUILD)} | (env or {})
    return work.run(sys.executable, ROOT / "scripts/run_tests.py", ".", status=None, env=env)


@pytest.mark.parametrize(
    "mark, failing_runs, report, outcome, runs",
    [
        ("@pytest.mark.statistical", [1], "", "unsteady", 3),
        ("@pytest.mark.statistical", [1, 3], "", "failed", 3),
        ("@pytest.mark.statistical", [1], "Segmentation fault", "failed", 1),
        ("", [1], "", "failed", 1),
    ],
)
def test_only_a_statistical_case_is_run_again(work, mark, failing_runs, report, outcome, runs):
    done = run_module(work, COIN_MODULE.format(mark, failing_runs, report))
    assert f"{outcome}: py: test_coin" in done.stdout
    assert (done.returncode == 0) == (outcome == "unsteady")
    assert (work / "runs").stat().st_size == runs


@pytest.mark.parametrize(
    "expected, status", [("* py: no such *", 0), ("build-other py: no such *", 1), ("* *: no", 1)]
)
def test_an_unexpected_skip_fails(work, expected, status):
    (work / "expected").write_text(f"# A comment.\n\n{expected}\n")
    source = 'import pytest\ndef test_absent(): pytest.skip("no such tool")'
    done = run_module(work, source, env={"PERK_EXPECTED_SKIPS": "expected"})
    assert done.returncode == status
    assert ("test_absent (an unexpected skip: no such tool)" in done.stdout) == bool(status)
