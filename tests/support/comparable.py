"""Live recordings that stock perf reads without fault, so that perk can be held to all of it."""

import re

# perf 6.1 misnames the stubs of a PLT. Nor can it unwind from code that has no rules: a part of
# clone, and what the compiler adds to start and end a program. Only a clock's samples are unwound.
WITHOUT_RULES = "_*clone3?|_init|_fini|frame_dummy|(de)?register_tm_clones|__do_global_dtors_aux"
PERFS_BLIND_SPOT = re.compile(rf"([@.]plt|cpu-clock.* ({WITHOUT_RULES}))$", re.M)


def until_comparable(work, record):
    """Repeats record(), which returns a path. One run in about fifty has a sample in those."""
    for _ in range(10):
        path = record()
        places = work.perk("script", "-i", path, "-G", "-F", "event,ip,sym").stdout
        if not PERFS_BLIND_SPOT.search(places):
            return path
    raise AssertionError("every recording has a sample where perf goes wrong")


def comparable_recording(work, *words, **options):
    return until_comparable(work, lambda: work.perf_record(*words, **options))
