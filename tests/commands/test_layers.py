"""The check of the folders' order can fail."""

from pathlib import Path

import pytest
from support.commands import run
from support.places import ROOT

SCRIPT = ROOT / "scripts" / "check-layers"
FOLDERS = ["base", "proto", "driver", "recorder", "simulator", "replay", "api", "cli"]


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("replay/a.c", "simulator/plan/plan.h", True),
        ("base/a.c", "driver/driver.h", False),
        ("driver/a.h", "driver/grpc/server.h", False),
        ("simulator/kernels/matrix/a.c", "simulator/plan/plan.h", False),
        ("simulator/device/a.c", "recorder/reader.h", False),
        ("recorder/tap/a.c", "driver/grpc/client.h", False),
        ("cli/a.c", "tests/support/toy.h", False),
    ],
)
def test_an_include_is_judged_by_the_order(tmp_path, source, header, allowed):
    for folder in [*FOLDERS, Path(source).parent]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    result = run(SCRIPT, tmp_path, status=0 if allowed else 1)
    complaint = "" if allowed else f"{source}:1: must not include {header}\n"
    assert (result.stdout, result.stderr) == (complaint, "")
