"""Fixtures that open a flame graph in each browser, and ways to use the page."""

import shlex
from decimal import Decimal

import pytest

from support.browser import Chromium, Firefox
from support.flames import draw

ROW_HEIGHT = 19


@pytest.fixture(scope="module", params=[Chromium, Firefox], name="browser")
def each_browser(request, shared_work):
    browser = request.param(shared_work.folder)
    yield browser
    browser.close()


@pytest.fixture(name="page")
def checked_page(browser):
    """The browser, whose pages must run without an error."""
    browser.errors.clear()
    if browser.evaluate("[innerWidth, innerHeight, devicePixelRatio]") != [1280, 600, 1]:
        browser.resize(1280, 600)
    yield browser
    assert not browser.errors


@pytest.fixture(name="show")
def drawing_page(page, work):
    """Draws a recording and opens the result."""

    def draw_and_open(output="out.html", *flags, **recording):
        draw(work, output, *flags, **recording)
        page.open(work / output)
        return page

    return draw_and_open


def point(page, row, share, inverted=False):
    page.settle()
    area = page.bounds("#canvas")
    distance = (row + 0.5) * ROW_HEIGHT
    y = area["top"] + distance if inverted else area["bottom"] - distance
    return area["left"] + share * area["width"], y


def tooltip(page):
    """The name, total, self and samples on show, or None."""
    shown = page.evaluate(
        """document.querySelector("#tooltip").hidden || ["#name", "#total td", "#self td",
            "#samples td"].map(part => document.querySelector(part).textContent)"""
    )
    return None if shown is True else tuple(shown)


def hover(page, *place, **view):
    page.hover(*point(page, *place, **view))
    return tooltip(page)


def pixel(page, row, share):
    y = f"c.height - {(row + 0.1) * ROW_HEIGHT} * devicePixelRatio"
    return page.evaluate(
        f"""{{ const c = document.querySelector("#canvas");
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(c, -Math.round(c.width * {share}), -Math.round({y}));
            [...copy.getImageData(0, 0, 1, 1).data] }}"""
    )


def rows(page, table="#functions"):
    page.settle()
    return page.evaluate(
        f"""Array.from(document.querySelectorAll("{table} tbody tr"),
            row => Array.from(row.cells, cell => cell.textContent))"""
    )


def pick_threads(page, search):
    page.click_on("#threads")
    page.evaluate("document.activeElement.select()")
    page.paste(search)
    page.press("Enter")


def drag_time(page, start, end):
    """Yields the first and last nanosecond of the range."""
    area = page.bounds("#strip")
    page.drag(*((area["left"] + share * area["width"], area["top"] + 9) for share in (start, end)))
    ends = shlex.split(page.text("#time-flag"))[1].replace(" ", ",").split(",")
    return [int(Decimal(end) * 10**9) for end in ends]


def search(page, text):
    page.evaluate("document.activeElement?.blur()")
    page.press("/")
    page.evaluate("document.activeElement.select()")
    page.paste(text)


def mark(page, name):
    """Clicks on the function's row in the table."""
    index = [row[0] for row in rows(page)].index(name)
    page.click_on(f"#functions tbody tr:nth-child({index + 1})")


def section(page, name):
    """The rows of a part of the marked function's details."""
    return page.evaluate(
        f"""Array.from(document.querySelectorAll("#{name} .row"),
            row => Array.from(row.children, cell => cell.textContent))"""
    )


def frames(page):
    """The period of each frame, by its path from the root."""
    found = page.evaluate(
        """scene.rows.flat().map(({first, end, row}) => [scene.stacks.period(first, end),
            ...Array.from({length: row + 1},
                (_, below) => scene.graph.labels[scene.stacks.label(first, below)][0])])"""
    )
    return {tuple(path): period for period, *path in found}
