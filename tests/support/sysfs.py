"""Made-up sysfs trees, for machines that the tests do not run on. SYSFS_PATH points to one."""

from pathlib import Path

CORE_FORMAT = {
    "event": "config:0-7,32-35",
    "umask": "config:8-15",
    "edge": "config:18",
    "inv": "config:23",
    "cmask": "config:24-31",
    "ldlat": "config1:0-15",
}
CORE_EVENTS = {
    "cpu-cycles": "event=0x3c",
    "instructions": "event=0xc0",
    "mem-loads": "event=0xcd,umask=0x1,ldlat=3",
}
CORE_TYPE, ATOM_TYPE, POWER_TYPE, FIRST_IMC_TYPE = 4, 10, 20, 21


def add_pmu(root, name, type_id, formats=None, events=None, **files):
    """`events` may hold NAME.unit and the like; `files` are others, such as cpus or cpumask."""
    folder = Path(root, "bus/event_source/devices", name)
    contents = {"type": type_id, **files}
    contents.update({f"format/{term}": bits for term, bits in (formats or {}).items()})
    contents.update({f"events/{event}": terms for event, terms in (events or {}).items()})
    for path, text in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"{text}\n")
    # Where perf 6.1 looks for the PMUs of hybrid cores.
    Path(root, "devices").mkdir(exist_ok=True)
    Path(root, "devices", name).symlink_to(folder)


def make_sysfs(root, hybrid=False):
    """Two CPUs, a core PMU or one for each, an energy meter and two memory controllers.

    Returns the environment that selects it.
    """
    add_pmu(root, "software", 1)
    if hybrid:
        events = {**CORE_EVENTS, "slots": "event=0x00,umask=0x4"}
        add_pmu(root, "cpu_core", CORE_TYPE, CORE_FORMAT, events, cpus="0")
        add_pmu(root, "cpu_atom", ATOM_TYPE, CORE_FORMAT, CORE_EVENTS, cpus="1")
    else:
        add_pmu(root, "cpu", CORE_TYPE, CORE_FORMAT, CORE_EVENTS)
    energy = {
        "energy-pkg": "event=0x02",
        "energy-pkg.unit": "Joules",
        "energy-pkg.scale": "2.3283064365386962890625e-10",
        "energy-pkg.per-pkg": "1",
    }
    add_pmu(root, "power", POWER_TYPE, {"event": "config:0-7"}, energy, cpumask="0")
    for index in range(2):
        reads = {"cas_count_read": "event=0x04,umask=0x03"}
        add_pmu(root, f"uncore_imc_{index}", FIRST_IMC_TYPE + index, CORE_FORMAT, reads, cpumask=0)
    cpus = Path(root, "devices/system/cpu")
    cpus.mkdir(parents=True)
    for name in ("online", "possible", "present"):
        (cpus / name).write_text("0-1\n")
    return {"SYSFS_PATH": str(root)}
