"""What tpurr info says of a job whose story is known."""

import sys

import pytest
from job import NAME_AS_SHOWN, NAME_IN_JSON, PAUSE_SECONDS, STEPS


@pytest.fixture(scope="module")
def info(tpurr, job):
    return tpurr.info(job)


def test_time_is_split_by_program_and_direction(info):
    (program,) = (each for each in info["programs"] if each["name"] == NAME_IN_JSON)
    assert program["executions"] == STEPS
    spent = info["service_ns"]
    assert spent["programs"] == sum(each["total_service_ns"] for each in info["programs"])
    assert min(spent["uploads"], spent["downloads"], spent["compiles"]) > 0 == spent["copies"]


def test_a_recompile_names_the_shape(info):
    change = "parameter 0 was f32[32,8] and is f32[17,8]"
    assert info["recompiles"] == [{"name": "jit_double", "compiles": 2, "changes": [change]}]


def test_a_sleep_is_idle_time_on_the_host(info):
    idle = info["traces"][0]["idle"]
    gap = next(each for each in idle["longest"] if each["next_program"] == NAME_IN_JSON)
    assert gap["cause"] == "host" and gap["by_cause_ns"]["host"] >= PAUSE_SECONDS * 1e9
    assert sum(idle["by_cause_ns"].values()) == idle["idle_ns"] < idle["span_ns"]


def test_the_text_has_the_same_story(tpurr, job):
    text = tpurr("info", job).stdout
    for words in NAME_AS_SHOWN, "f32[17,8]", "sat idle", "sim://v5e-4", sys.executable:
        assert words in text
    assert "\x1b" not in text
