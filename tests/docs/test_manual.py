"""The tutorial works as it is written, and the manual's links and flags exist."""

import functools
import re

import pytest

from support.tools import PERK, ROOT, need

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "bench/README.md"])
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def test_the_tutorial(work):
    work.need_perf_events()
    need("patch")
    (work / "build").mkdir()
    (work / "build/perk").symlink_to(PERK)
    for folder in ("src", "examples"):
        (work / folder).symlink_to(ROOT / folder)
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL)
    done = work.run("sh", "-ec", "echo NEXT\n".join(blocks))
    _, _, functions, lines, _, _, change, verdict = done.stdout.split("NEXT\n")

    assert "task-clock" in done.stderr
    assert re.search(r"^ +[\d.]+% +topwords +(\S+)", functions, re.MULTILINE)[1] == "libc.so.6"
    search = (ROOT / "examples/tutorial/topwords.c").read_text().splitlines()[34 - 1]
    assert "strcmp" in search and search in tutorial
    assert float(re.search(r"([\d.]+)% +\S+ +\[\.] find_word .*topwords.c:34", lines)[1]) > 70
    assert "find_word" in work.perk("script", "--inline", "-i", "build/tutorial/old.data").stdout
    assert (work / "build/tutorial/old.html").exists()
    assert float(re.search(r"^# Change: .*\((\S+)%\)", change, re.MULTILINE)[1]) < -70
    assert verdict.endswith("slower: status 2\n")


@functools.cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"]\(([^)\s:]+)\)", FENCED.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_recipes_use_flags_that_exist(work):
    recipes = (ROOT / "docs/recipes.md").read_text()
    commands = re.findall(r"(?:`|^)(?:sudo )?perk ((?:[a-z][a-z\d]+ ?)+)([^`#\n]*)", recipes, re.M)
    assert len(commands) > 30
    for command, rest in commands:
        described = work.perk(*command.split(), "--help").stdout
        own_words = re.sub(r'".*?"', "", f" {rest}").partition(" -- ")[0].split()
        for flag in (word for word in own_words if word.startswith("-")):
            assert re.search(rf"(?<![\w-]){flag}\b", described), f"perk {command}{rest}"
