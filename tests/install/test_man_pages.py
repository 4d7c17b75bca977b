"""The man pages, as man shows them."""

import re

import pytest

from support.installing import COMMANDS, flags_in_help
from support.tools import BUILD, ROOT, need

PAGES = BUILD / "man/pages"


def show(work, name):
    env = {"MANWIDTH": "110", "LC_ALL": "C.UTF-8"}
    done = work.run(need("man"), "--warnings=w", "--local-file", PAGES / name, env=env)
    assert done.stderr == ""
    return done.stdout


def test_overview_names_every_command(work):
    page = show(work, "man1/perk.1")
    assert re.findall(r"perk-([\w-]+)\(1\)", page) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_all_of_its_help(work, command):
    page = show(work, f"man1/perk-{command}.1")
    assert flags_in_help(work, command) <= set(re.findall(r"-[\w-]+", page))
    help_words = set(re.findall(r"\w+", work.perk(command, "--help").stdout))
    assert help_words - {"usage"} <= set(re.findall(r"\w+", page))


def test_library_has_every_name_and_comment_of_the_headers(work):
    page = set(re.findall(r"\w+", show(work, "man3/libperk.3")))
    for header in (ROOT / "include/perk").glob("*.h"):
        if header.name != "perk.h":
            text = re.sub(
                r"^#.*|PERK_API|PERK_\w+_DECLARATIONS", "", header.read_text(), flags=re.M
            )
            assert set(re.findall(r"\w+", text)) <= page
