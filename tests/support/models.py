"""Runs perk and stock perf on a model of a processor, through models/model_preload.c."""

import os

import pytest

from support.tools import BUILD, SANITIZERS


class ModelMachine:
    def __init__(self, work, name, kernel="7.2", paranoid=None):
        work.need_perf_events()
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("needs CPUs 0 and 1")
        if name == "alder-lake" and kernel == "5.10":
            kernel = "5.19"  # the earlier one knows no hybrid CPU
        self.work = work
        self.env = {
            "LD_PRELOAD": str(BUILD / "tests/libmodel_preload.so"),
            "MODEL": f"{name} {kernel}" + (f" {paranoid}" if paranoid is not None else ""),
            "SYSFS_PATH": str(work / f"sys-{name}-{kernel}"),
            "ATTR_LOG": str(work / "attrs"),
        }

    def perk(self, *words, **options):
        (self.work / "attrs").write_text("")
        return self.work.perk(*words, env=self.env, **options)

    def error(self, *words):
        return self.work.perk_error(*words, env=self.env)

    def perf(self, *words):
        if SANITIZERS:
            pytest.skip("sanitizers cannot be loaded into perf")
        devices = self.work / self.env["SYSFS_PATH"] / "devices"
        for pmu in (devices.parent / "bus/event_source/devices").iterdir():
            if not (devices / pmu.name).exists():
                (devices / pmu.name).symlink_to(pmu)  # where perf 6.1 looks for hybrid cores
        (self.work / "attrs").write_text("")
        return self.work.perf(*words, env=self.env)

    def change_sysfs(self, path, line):
        self.perk("list", "hw")
        (self.work / self.env["SYSFS_PATH"] / path).write_text(line + "\n")
