"""tpurr doctor, on a sound installation and on broken ones."""

import sys
from importlib import metadata

from support.commands import run


def examine(tpurr, *words, status, **variables):
    report = tpurr.json("doctor", *words, status=status, **variables)
    assert report["well"] == (status == 0)
    return {
        finding["name"]: (finding["works"], finding["detail"])
        for group in ("back_ends", "clients", "plugins")
        for finding in report[group]
    }


def test_it_finds_and_tries_jax(tpurr):
    findings = examine(tpurr, "--python", sys.executable, status=0)
    assert findings[f"jax {metadata.version('jax')}"][0]


def test_it_says_why_a_client_fails(tpurr):
    (tpurr.folder / "jaxlib.py").write_text("raise OSError('libfoo.so.1 is missing')")
    findings = examine(tpurr, "--python", sys.executable, status=1, PYTHONPATH=str(tpurr.folder))
    assert findings[f"jax {metadata.version('jax')}"] == (False, "OSError: libfoo.so.1 is missing")


def test_it_says_why_each_plugin_fails(tpurr):
    sources = {
        "plain.so": "int nothing;",
        "crashing.so": "void *GetPjrtApi(void) { __builtin_abort(); }",
        "leaving.so": 'void *GetPjrtApi(void) { __builtin_puts("bye"); __builtin_exit(0); }',
    }
    for name, source in sources.items():
        run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tpurr.folder / name, stdin=source)
    findings = examine(
        tpurr,
        *("--python", "no such; python", "--plugin", "plain.so", "--plugin", "leaving.so"),
        status=1,
        TPU_LIBRARY_PATH="crashing.so",
        PJRT_NAMES_AND_LIBRARY_PATHS="a:gone.so,b:plain.so",
    )
    expected = {
        "no such; python": "name one with --python",
        "plain.so": "it has no GetPjrtApi",
        "crashing.so": "ended a process: Aborted",
        "leaving.so": "ended a process, with status 0",
        "gone.so": "No such file",
    }
    assert set(findings) == {"sim://", *expected}
    for name, cause in expected.items():
        assert not findings[name][0] and cause in findings[name][1]


def test_no_client_is_tried_without_a_back_end(tpurr):
    findings = examine(tpurr, "--on", "sim://v99", "--python", sys.executable, status=1)
    assert list(findings) == ["sim://v99"]
