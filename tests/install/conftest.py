"""Installs tpurr in each of four ways, and then removes the source and the build folders."""

import os
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.commands import run
from support.places import ROOT

# The flags of build/, so that ccache has the objects. Their debugging information is not linked.
SETUP = ["-Dbuildtype=debugoptimized", "-Db_ndebug=true", "-Dc_link_args=-Wl,--strip-debug"]
PIP_SETUP = [f"-Csetup-args={option}" for option in SETUP] + ["-Cbuild-dir=build"]


def copy_checkout(source):
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=A", "-c", "user.email=a@a", "commit", "-m.", cwd=source)


def pip_install(prefix, *arguments, **variables):
    """Into a new environment, which afterwards borrows JAX and pytest from this one."""
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    run(*pip, "install", "--no-cache-dir", *arguments, **variables)
    (packages,) = prefix.glob("lib/python*/site-packages")
    (packages / "clients.pth").write_text(sysconfig.get_path("purelib"))


def wheel_install(source, prefix, **variables):
    run(
        *[source / "packaging/build-wheel", source / "dist", *PIP_SETUP],
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        AUDITWHEEL_ZIP_COMPRESSION_LEVEL=0,
        **variables,
    )
    (wheel,) = source.glob("dist/tpurr-*-py3-none-manylinux*.whl")
    pip_install(prefix, wheel)


def meson_install(source, prefix, **variables):
    """For /usr, where Debian has a libdir of two levels, and then moved."""
    options = [*SETUP, "-Dtests=disabled", "--prefix=/usr"]
    run("meson", "setup", "system", *options, cwd=source, **variables)
    run("meson", "install", "-C", "system", "--destdir", "../root", cwd=source, **variables)
    shutil.move(source / "root/usr", prefix)


@pytest.fixture(scope="session")
def prefixes(tmp_path_factory):
    """The folder of each installation."""
    assert shutil.which("ccache"), "these tests need ccache"
    top = tmp_path_factory.mktemp("installed")
    prefixes = {way: top / f"from {way}" for way in ("checkout", "wheel", "git", "meson")}
    work = tmp_path_factory.mktemp("work")
    source = work / "check out"
    copy_checkout(source)
    variables = {"CCACHE_BASEDIR": work, "TMPDIR": work}

    pip_install(prefixes["checkout"], *PIP_SETUP, source, **variables)
    with ThreadPoolExecutor() as pool:
        url = f"git+{source.as_uri()}"
        others = [
            pool.submit(pip_install, prefixes["git"], *PIP_SETUP, url, **variables),
            pool.submit(wheel_install, source, prefixes["wheel"], **variables),
            pool.submit(meson_install, source, prefixes["meson"], **variables),
        ]
    for other in others:
        other.result()
    shutil.rmtree(work)
    yield prefixes
    shutil.rmtree(top)
