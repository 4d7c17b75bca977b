"""One run of this folder tests one guest, the one that $PERK_GUEST names."""

import shutil
from fnmatch import fnmatch

import pytest

from support.guests import NAME, Guest
from support.tools import Workspace

RESET = """
cd /; rm -rf /tmp/work; mkdir -m 777 /tmp/work
cd /proc/sys/kernel
echo 2 >perf_event_paranoid
echo 0 >kptr_restrict
[ ! -e perf_user_access ] || echo 0 >perf_user_access
"""


def pytest_collection_modifyitems(items):
    def is_for_this_guest(item):
        marks = item.iter_markers("guests")
        return all(any(fnmatch(NAME, glob) for glob in mark.args) for mark in marks)

    items[:] = filter(is_for_this_guest, items)


@pytest.fixture(scope="session")
def booted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    guest = Guest(Workspace(folder))
    try:
        guest.await_boot()
        yield guest
    finally:
        guest.stop()
        shutil.rmtree(folder)


@pytest.fixture
def guest(booted):
    """The guest, with an empty folder and known settings."""
    booted.shell(RESET)
    return booted
