"""What each installation gives, outside the checkout and in a path with a space."""

import json
import re
import shlex
import sys

import pytest
from support.commands import run
from support.places import ON_REAL_PLUGIN, ROOT

pytestmark = pytest.mark.timeout(1200)

PIP_WAYS = ["checkout", "git", "wheel"]
# Of what the manylinux policy lets a wheel expect.
EVERYWHERE = {"libc", "libm", "libmvec", "libresolv", "libgcc_s", "libstdc++", "libatomic", "libz"}

MARKED_TEST = """
import jax, jax.numpy as jnp, numpy as np, pytest

@pytest.mark.tpurr
def test_solve():
    assert jax.devices()[0].platform == "tpu"
    matrix = np.eye(64, dtype=np.float32) * 4
    np.testing.assert_array_equal(jnp.linalg.cholesky(jnp.asarray(matrix) @ matrix), matrix)
"""


def output_of(*command, **options):
    return run(*command, **options).stdout


@pytest.mark.parametrize("way", [*PIP_WAYS, "meson"])
def test_the_pytest_plugin_records_and_serves(prefixes, way, tmp_path):
    (tmp_path / "test_it.py").write_text(MARKED_TEST)
    # With another Python than the one that it was installed for.
    under = [prefixes[way] / "bin/tpurr", "run", "--interpret-pallas", "--", sys.executable]
    assert "1 recorded" in output_of(*under, "-m", "pytest", cwd=tmp_path)
    python = [prefixes[way] / "bin/python"] if way in PIP_WAYS else under
    assert "1 from traces" in output_of(
        *python, "-m", "pytest", "--tpurr-record=none", cwd=tmp_path
    )


@pytest.mark.parametrize("way", [*PIP_WAYS, "meson"])
def test_the_tap_records_a_real_plugin(prefixes, way, tmp_path):
    tpurr = prefixes[way] / "bin/tpurr"
    program = [sys.executable, "-c", "import jax; print(jax.jit(lambda x: x * 3)(14))"]
    printed = output_of(tpurr, "record", "-o", "t", "--", *program, cwd=tmp_path, **ON_REAL_PLUGIN)
    assert printed == "42\n"
    info = json.loads(output_of(tpurr, "info", "--json", "t", cwd=tmp_path))
    assert info["complete"] and info["ops"]["launch"] == 1


def test_the_command_of_a_wheel_leaves_signals_alone(prefixes):
    command = ["grep", "SigIgn", "/proc/self/status"]
    assert output_of(prefixes["wheel"] / "bin/tpurr", "run", "--", *command) == output_of(*command)


def test_the_wheel_needs_only_what_any_linux_has(prefixes):
    (package,) = prefixes["wheel"].glob("lib/python*/site-packages/tpurr")
    for name in "bin/tpurr", "lib/libtpurr.so", "lib/tpurr/libtpurr_tap.so":
        found = re.findall(r"(\S+?)\.so\S* => (.*)", output_of("ldd", package / name))
        outside = {library for library, path in found if str(prefixes["wheel"]) not in path}
        assert outside <= EVERYWHERE
        assert len(found) > len(outside)


def test_a_c_program_builds_with_pkg_config(prefixes, tmp_path):
    prefix = prefixes["meson"]
    (description,) = prefix.rglob("tpurr.pc")
    moved = "--define-variable=prefix=" + str(prefix).replace(" ", "\\ ")
    # Alone in its search path, it cannot lean on the packages that built it.
    flags = output_of(
        "pkg-config", moved, "--cflags", "--libs", "tpurr", PKG_CONFIG_LIBDIR=description.parent
    )
    output_of("cc", ROOT / "examples/axpy.c", *shlex.split(flags), "-o", tmp_path / "axpy")
    command = [tmp_path / "axpy", "sim://", ROOT / "examples/axpy.mlirbc"]
    assert "sum" in output_of(*command, LD_LIBRARY_PATH=description.parents[1])
    assert (prefix / "include/tpurr_kernel.h").exists()


def test_the_manual_and_completions_are_where_their_readers_look(prefixes):
    share = prefixes["meson"] / "share"
    assert (share / "man/man1/tpurr.1").read_text().startswith(".TH TPURR 1")
    assert (share / "zsh/site-functions/_tpurr").read_text().startswith("#compdef tpurr")
    assert "complete -c tpurr" in (share / "fish/vendor_completions.d/tpurr.fish").read_text()
    script = share / "bash-completion/completions/tpurr"
    assert "tpurr" in output_of("bash", "-c", 'source "$0" && complete -p tpurr', script)
