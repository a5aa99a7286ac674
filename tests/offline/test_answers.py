"""trace:// serves an unmodified JAX program."""

import json
import re
import shutil
import sys

import numpy as np
import pytest
from conftest import CASES, EVERYWHERE, ON_A_TPU, SIM
from support.commands import Tpurr
from support.places import ROOT

VARIANTS = {
    "undonated": "training",
    "other_threads": "threads",
    "other_way_through_host": "through_host",
}
MISSES = {
    "other_constant": r"jit_step differs.* constant at .*moved\.py:\d+ is 0\.375, and was 0\.25",
    "other_shape": r"jit_step .* shape of input 1 is f32\[3,12\], and was f32\[4,12\]",
    "other_element": r"input 1 \(f32\[4,12\]\) differs in 1 of 48 elements: \[2,3\] is 9\.5,",
    "other_shards": r"input 0 \(f32\[2,6\]\) on device 0 .* is -0\.5, and was -1",
    "other_sorting": r"jit_sort .* stability of a sort",
    "swapped_stabilities": r"the sort at .*moved\.py:\d+ asks for another",
    "never_downloaded": r"result 0 \(f32\[12,4\]\) of jit_step, but never downloaded it",
    "stateful'": r"may give another result, and the recording has only 2",
}
TPU_MISSES = {
    "sign_callback": r"jit_both .* host callback \(channel \d+\) did not return what it did",
    "swapped_recalls": r"the APPROX_TOP_K at .*moved\.py:\d+ asks for another",
    "swapped_accuracies": r"the exponential at .*moved\.py:\d+ asks for another",
    "other_pallas": r"tpu_custom_call at .*moved\.py:\d+ has other attributes, or another kernel",
}
COMPUTABLE = ["other_constant", "other_shape", "other_element", "other_shards", "never_downloaded"]


def serve(recording, folder, cases, options=""):
    """From another folder, with other line numbers, and by a relative and awkward name."""
    name = "50% of what? & why.trace"
    shutil.copy(recording.trace, folder / name)
    (folder / "moved.py").write_text("\n" * 150 + CASES.read_text())
    uri = f"trace://{name}{options}"
    result = Tpurr(folder)("run", "--on", uri, "--", sys.executable, "moved.py", *cases)
    return json.loads(result.stdout), result.stderr


@pytest.fixture(scope="module")
def from_tap(tapped, tmp_path_factory):
    cases = ["layouts", *VARIANTS, *EVERYWHERE[::-1], *MISSES]
    return serve(tapped, tmp_path_factory.mktemp("served"), cases)[0]


@pytest.fixture(scope="module")
def from_sim(simulated, tmp_path_factory):
    cases = [*(EVERYWHERE + ON_A_TPU)[::-1], *VARIANTS, *MISSES, *TPU_MISSES, "failing_callback"]
    return serve(simulated, tmp_path_factory.mktemp("served"), cases)[0]


@pytest.fixture(params=["tap", "sim"])
def outcomes(request):
    """As they were recorded, and as they were served."""
    recording = request.getfixturevalue("tapped" if request.param == "tap" else "simulated")
    return recording.outcomes, request.getfixturevalue(f"from_{request.param}")


def test_it_poses_as_the_real_plugin_without_loading_it(tapped, from_tap):
    assert tapped.outcomes["has_plugin"] and not from_tap["has_plugin"]
    assert from_tap["platform"] == tapped.outcomes["platform"] == ["cpu", "cpu", 4]


def test_it_poses_as_the_simulated_slice(from_sim):
    assert from_sim["platform"] == ["tpu", "TPU v5 lite", 4]


@pytest.mark.parametrize("case", [*EVERYWHERE[:-1], *VARIANTS])
def test_results_are_the_recorded_ones_bit_for_bit(outcomes, case):
    recorded, served = outcomes
    assert isinstance(served[case], list) and served[case] == recorded[VARIANTS.get(case, case)]


def test_the_layouts_that_a_program_asks_for_are_reported(tapped, from_tap):
    assert tapped.outcomes["layouts"][1] == np.array([1, 0]).tobytes().hex()
    assert from_tap["layouts"] == tapped.outcomes["layouts"]


@pytest.mark.parametrize("case", MISSES)
def test_a_miss_says_what_differs(outcomes, case):
    assert re.search(f"NOT_FOUND: .*not in the trace .*{MISSES[case]}", outcomes[1][case])


@pytest.mark.parametrize("case", TPU_MISSES)
def test_another_callback_or_kernel_is_a_miss(from_sim, case):
    assert re.search(f"NOT_FOUND: .*not in the trace .*{TPU_MISSES[case]}", from_sim[case])


def test_callbacks_of_one_program_are_told_apart_by_what_they_return(simulated, from_sim):
    floor, ceil = (simulated.outcomes[f"{name}_callback"] for name in ("floor", "ceil"))
    assert floor != ceil and len(floor) == 2
    assert (from_sim["floor_callback"], from_sim["ceil_callback"]) == (floor, ceil)


def test_a_callback_that_fails_fails_its_launch(from_sim):
    assert "division or modulo by zero" in from_sim["failing_callback"]


def test_recorded_errors_come_back(tapped, from_tap, simulated, from_sim):
    code, text = tapped.outcomes["unknown_call"].split(": ", 1)
    assert "no_such_target" in text and from_tap["unknown_call"] == f"{code}: compile: {text}"
    assert from_sim["unknown_call"] == simulated.outcomes["unknown_call"]
    assert re.match(r"RESOURCE_EXHAUSTED: .*Attempting to allocate 192\.00M", from_sim["too_large"])


def test_a_pallas_kernel_is_recognised_on_other_lines_of_another_file(simulated, from_sim):
    assert (
        "has no kernel" in from_sim["pallas"] and from_sim["pallas"] == simulated.outcomes["pallas"]
    )


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    """What the cases that no trace has give on the simulator, with either numerics."""
    tpurr = Tpurr(tmp_path_factory.mktemp("computed"))

    def on(uri, *cases):
        return json.loads(tpurr("run", "--on", uri, "--", sys.executable, CASES, *cases).stdout)

    return on(SIM, *COMPUTABLE, "sign_callback"), on(f"{SIM}&numerics=exact", *COMPUTABLE)


def test_misses_are_simulated_with_the_recorded_numerics(simulated, computed, tmp_path):
    cases = [*COMPUTABLE, "sign_callback"]
    served, report = serve(simulated, tmp_path, ["training", *cases], "?miss=sim&threads=1")
    assert served["training"] == simulated.outcomes["training"]
    # The callbacks ran once, although the launch began in the trace and ended on the simulator.
    assert {case: served[case] for case in cases} == {case: computed[0][case] for case in cases}
    assert re.search(r"runs: 8 from the trace, 18 simulated, 3 recomputed", report), report


def test_misses_of_a_real_recording_are_simulated_beside_its_own_answers(
    tapped, computed, tmp_path
):
    served, _ = serve(tapped, tmp_path, [*COMPUTABLE, "training"], "?miss=sim")
    assert served["training"] == tapped.outcomes["training"]
    # The last four of those results are the shapes of shards, which are the real plugin's.
    assert served["other_shards"][4:] == tapped.outcomes["sharded"][4:]
    for case in COMPUTABLE:
        for got, wanted in zip(served[case][:4], computed[1][case]):
            got, wanted = (np.frombuffer(bytes.fromhex(x), np.float32) for x in (got, wanted))
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


def test_each_process_of_a_job_is_served_its_own_trace(tpurr, tmp_path):
    job = ["--", sys.executable, ROOT / "tests/hosts/training.py", "--steps", "2"]
    recorded = tpurr("record", "-o", tmp_path, "--on", "sim://v5e-4", "--processes", 2, *job)
    served = tpurr("run", "--on", f"trace://{tmp_path}", "--processes", 2, *job)
    assert '"processes": 2' in served.stdout and served.stdout == recorded.stdout
    refused = tpurr("run", "--on", f"trace://{tmp_path}", "--processes", 3, *job, status=2)
    assert "recorded by 2 processes, not 3" in refused.stderr
