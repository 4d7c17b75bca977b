"""A closed standard stream, as under a daemon or cron, harms no file."""

import pytest
from support.tools import PERK

CLOSINGS = ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"]


@pytest.mark.parametrize("closing", CLOSINGS)
def test_messages_stay_out_of_the_recording(work, closing):
    work.need_perf_events()
    command = "sh -c 'test ! -e /proc/self/fd/2'"
    work.run("sh", "-c", f'"$0" record -o perf.data -F 999999999 {command} {closing}', PERK)
    assert work.perf("evlist", "-i", "perf.data").stdout
    assert b"perk: " not in (work / "perf.data").read_bytes()
