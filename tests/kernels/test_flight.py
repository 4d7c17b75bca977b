"""Snapshots of whole CPUs. The workload numbers its samples, so what a file must hold is known."""

import shutil

import pytest

pytestmark = pytest.mark.guests("amd64-6.1")
AREA = 0x2000000000
PAGE = 4096
SNAPSHOTS = """mkfifo control ack lines counts; exec 5<>control 6<>ack
perk record -e page-faults:u -c 1 -d -m 4M {flags} --control fd:5,6 -- {program} <lines >counts &
exec 3>lines 4<counts
for count in 2 3; do
    echo touch $count >&3; read -r total <&4
    echo snapshot >&5; read -r answer <&6
done
exec 3>&-; wait $!; ls perf.data.[0-9]* | sed -n 2p"""


@pytest.mark.parametrize("flags", ["--overwrite -a", "--last 1h -z -C 0", "-a -G /"])
def test_files_of_whole_cpus_stand_alone(guest, flags):
    program = guest.build("flight_workload.c", "-O1")
    second = guest.shell(SNAPSHOTS.format(flags=flags, program=program)).stdout.strip()
    (guest.host / "tmp/work").mkdir(parents=True, exist_ok=True)
    shutil.copy(guest.host / program, guest.host / "tmp/work")
    script = ("script", "-F", "comm,addr,ip,sym", "-i")
    ours = guest.perk(*script, second)
    theirs = guest.host.perf(*script, guest.fetch(second), "--symfs", guest.host.folder)

    first = 0 if "--last" in flags else 2
    expected = [("flight_workload", AREA + n * PAGE, "touch") for n in range(first, 5)]
    for done in (ours, theirs):
        rows = [
            (row[0], int(row[1], 16), row[-1]) for row in map(str.split, done.stdout.splitlines())
        ]
        assert [row for row in rows if 0 <= row[1] - AREA < 1 << 34] == expected
