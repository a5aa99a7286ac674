"""A suite that was recorded on XLA's CPU plugin, served without it."""

import pytest
from support.places import REAL_PLUGIN

ABSENT = {"NO_REAL_PLUGIN": "1"}
# Two tests only read their fixtures, and need no trace.
SUMMARY = "tpurr: 11 of 13 tests reached the device ({}), 1 did not use it, 1 skipped"


@pytest.fixture(scope="module")
def recorded(new_suite, tmp_path_factory):
    link = tmp_path_factory.mktemp("plugin") / "plugin.so"
    link.symlink_to(REAL_PLUGIN)
    suite = new_suite()
    suite.option = f"--tpurr=pjrt://{link}?option.cpu_device_count=2"
    suite.run = suite.pytest(suite.option)
    link.unlink()
    return suite


@pytest.fixture
def moved(recorded, new_suite):
    return new_suite(recorded.folder)


def test_each_test_that_uses_the_device_is_recorded(recorded):
    assert SUMMARY.format("0 from traces, 9 recorded") in recorded.run.stdout
    assert "warning" not in recorded.run.stdout
    assert sum("/test_layer[" in name for name in recorded.traces()) == 5
    assert len(recorded.run.notes) == 11


def test_a_test_s_trace_replays_alone_on_the_real_plugin(recorded):
    trace = "tpurr-traces/test_devices/test_sharded.trace"
    recorded.tpurr("check", trace)
    uri = f"pjrt://{REAL_PLUGIN}?option.cpu_device_count=2"
    recorded.tpurr("replay", trace, "--verify", "--on", uri)


def test_shuffled_and_moved_it_gives_the_same_bits(recorded, moved):
    run = moved.pytest(recorded.option, SHUFFLE="1", **ABSENT)
    assert SUMMARY.format("9 from traces, 0 recorded") in run.stdout
    assert run.notes == recorded.run.notes
    assert moved.traces() == recorded.traces()


def test_xdist_under_tpurr_run_gives_the_same_bits(recorded, moved):
    run = moved.pytest("-n2", "--tpurr-record=none", under=["run"], SHUFFLE="2", **ABSENT)
    assert SUMMARY.format("9 from traces, 0 recorded") in run.stdout
    assert run.notes == recorded.run.notes


def test_a_changed_input_is_a_miss_and_the_other_tests_pass_alone(moved):
    moved.edit("test_layers.py", "value / 7", "value / 7 + (value == 2)")
    output = moved.pytest("--tpurr-record=none", "test_layers.py", status=1, **ABSENT).stdout
    assert "1 failed, 8 passed" in output
    assert "not in the trace" in output and "jit_layer" in output and "input 0" in output
    assert "use --tpurr-record=all" in output


def test_a_changed_constant_is_a_miss_unless_the_marker_simulates(moved):
    moved.edit("model.py", "0.25", "0.26")
    moved.edit("test_layers.py", "class Test", "@pytest.mark.tpurr(miss='sim')\nclass Test")
    output = moved.pytest("--tpurr-record=none", status=1, **ABSENT).stdout
    assert "5 failed, 7 passed" in output
    assert "not in the trace" in output and "jit_layer" in output and "constant" in output


def test_a_new_test_is_not_recorded_on_other_devices(recorded, moved):
    moved.write(
        "test_new.py",
        """
        import jax.numpy as jnp, pytest

        @pytest.mark.tpurr
        def test_marked():
            assert jnp.arange(4).sum() == 6

        def test_unmarked():
            assert jnp.arange(5).sum() == 10
        """,
    )
    output = moved.pytest("--tpurr=sim://", "test_new.py").stdout
    assert "test_marked: not recorded" in output and "2 of 2 tests reached the device," in output
    assert moved.traces() == recorded.traces()
