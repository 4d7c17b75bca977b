"""`top` on a whole machine."""

from views.test_top import FAULTS, FRAMES, samples, tables


def test_the_whole_machine_is_the_default(guest):
    toucher = guest.build("touch_pages.c", *FRAMES)
    script = f"""
        perk top {" ".join(FAULTS)} -z -d 0.2 -m 8M --comms touch_pages >shown &
        until grep -qs PerfTop shown; do kill -0 $! || exit; sleep 0.1; done
        {toucher} 100; kill $!; wait $! && cat shown
    """
    shown = tables(guest.shell(script).stdout)
    assert "(all, " in shown[-1] and sum(map(samples, shown)) == 100
