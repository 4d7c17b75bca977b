import os
import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support.tools import Workspace  # noqa: E402


def pytest_collection_modifyitems(items):
    """Lets scripts/run_tests.py see the mark in the report."""
    for item in items:
        if item.get_closest_marker("statistical"):
            item.user_properties.append(("statistical", True))


def temporary_workspace(factory):
    folder = factory.mktemp("work")
    yield Workspace(folder)
    # Recordings hold memory and paths, so none is kept.
    # perf's cache has links to the system's libraries. To remove the last would move their ctime,
    # and they would seem overwritten in the recording that another test is making.
    if (folder / ".debug").is_dir() and "PERK_TEST_LEFTOVERS" in os.environ:
        shutil.move(folder / ".debug", tempfile.mkdtemp(dir=os.environ["PERK_TEST_LEFTOVERS"]))
    shutil.rmtree(folder)


@pytest.fixture
def work(tmp_path_factory):
    """A workspace for one test."""
    yield from temporary_workspace(tmp_path_factory)


@pytest.fixture(scope="module")
def shared_work(tmp_path_factory):
    """A workspace for the programs and recordings that a module's tests share."""
    yield from temporary_workspace(tmp_path_factory)
