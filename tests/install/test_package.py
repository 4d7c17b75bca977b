"""The .deb, unpacked outside the checkout, and installation under a prefix."""

import os
import re
import shutil

import pytest

from support.installing import (
    COMMANDS,
    EMBEDDER,
    VERSION,
    check_cmake_project,
    check_embedder,
    check_profiles,
    unless_sanitized,
)
from support.tools import BUILD, ROOT, need

pytestmark = unless_sanitized


@pytest.fixture(scope="module")
def deb(shared_work):
    need("dpkg-shlibdeps")
    shared_work.run(need("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", ".")
    [path] = shared_work.folder.glob(f"perk_{VERSION}_*.deb")
    return path


@pytest.fixture(scope="module")
def usr(shared_work, deb):
    shared_work.run(need("dpkg-deb"), "--extract", deb, "root")
    return shared_work / "root/usr"


def pkg_config(work, prefix, *words):
    [pc] = prefix.rglob("perk.pc")
    env = {"PKG_CONFIG_PATH": str(pc.parent)}
    return work.run(need("pkg-config"), *words, "perk", env=env).stdout.split()


def test_the_command_profiles_a_program(work, usr):
    check_profiles(work, usr / "bin/perk")


def test_depends_names_the_package_of_each_linked_library(work, deb, usr):
    depends = re.findall(r"(?:^|, )([^\s,]+)", work.run("dpkg-deb", "-f", deb, "Depends").stdout)
    dynamic = work.run(need("readelf"), "-d", usr / "bin/perk", *usr.rglob("libperk.so")).stdout
    files = work.run("dpkg-query", "--listfiles", *depends).stdout.split("\n")
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    assert needed and needed <= {os.path.basename(path) for path in files}
    assert "PATH)" not in dynamic


def test_files_are_where_debian_looks(usr):
    expected = [f"share/man/man1/perk-{command}.1.gz" for command in COMMANDS]
    expected += ["share/man/man1/perk.1.gz", "share/man/man3/libperk.3.gz"]
    expected += ["share/bash-completion/completions/perk", "share/zsh/vendor-completions/_perk"]
    assert [path for path in expected if not (usr / path).is_file()] == []
    assert sorted(os.listdir(usr / "include/perk")) == sorted(os.listdir(ROOT / "include/perk"))


def test_pkg_config_shared(work, usr):
    assert pkg_config(work, usr, "--modversion") == [VERSION]
    program = work.build(EMBEDDER, *pkg_config(work, usr, "--cflags", "--libs"))
    [libdir] = pkg_config(work, usr, "--variable=libdir")
    check_embedder(work, program, shared=True, env={"LD_LIBRARY_PATH": libdir})


def test_pkg_config_static(work, usr):
    flags = pkg_config(work, usr, "--static", "--cflags", "--libs")
    flags = ["-l:libperk.a" if flag == "-lperk" else flag for flag in flags]
    check_embedder(work, work.build(EMBEDDER, *flags), shared=False)


def test_find_package(work, usr):
    find = f"find_package(perk {VERSION} REQUIRED)"
    assert check_cmake_project(work, find, f"-DCMAKE_PREFIX_PATH={usr}") == str(usr / "bin/perk")


def test_prefix_and_destdir(work):
    env = {"DESTDIR": str(work / "stage")}
    work.run(need("cmake"), "--install", BUILD, "--prefix", "/opt/perk", env=env)
    assert os.listdir(work / "stage") == ["opt"]
    prefix = shutil.move(work / "stage/opt/perk", work / "moved")
    assert VERSION in work.run(prefix / "bin/perk", "version").stdout
    work.build(EMBEDDER, *pkg_config(work, prefix, "--cflags", "--libs"))
