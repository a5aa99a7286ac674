"""The workloads on IREE's local-task driver, compiled from the StableHLO that JAX gives a CPU."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
from report import Report, against, duration
from sides import PEER, Runner, Side, open_back_end, take_turns
from workloads import Workload, Workloads, relative_error

COMPILE_SECONDS = 30
STEP_SECONDS = 3
FLAGS = (
    "--iree-input-type=stablehlo",
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
)


class IreeRunner:
    def __init__(self, environment: Path, make: Callable[[], Workload]) -> None:
        open_back_end(PEER)
        sys.path += map(str, environment.glob("lib/python*/site-packages"))
        from iree import runtime
        from iree.compiler.tools.binaries import find_tool

        self.runtime, self.compiler = runtime, find_tool("iree-compile")
        workload = make()
        step = jax.jit(workload.step, keep_unused=True)
        self.text = step.lower(workload.state, *workload.inputs).as_text()
        self.arrays = jax.tree.leaves((workload.state, workload.inputs))
        self.state_count = len(jax.tree.leaves(workload.state))

    def compile(self) -> float | str:
        """The seconds that it took, or why it failed."""
        begun = time.perf_counter()
        try:
            compiled = subprocess.run(
                [self.compiler, *FLAGS, "-"],
                input=self.text.encode(),
                capture_output=True,
                check=True,
                timeout=COMPILE_SECONDS,
            ).stdout
        except subprocess.CalledProcessError:
            return "Does not compile"
        except subprocess.TimeoutExpired:
            return f"Not compiled in {COMPILE_SECONDS} s"
        seconds = time.perf_counter() - begun
        config = self.runtime.Config("local-task")
        module = self.runtime.VmModule.copy_buffer(config.vm_instance, compiled)
        self.main = self.runtime.load_vm_module(module, config).main
        self.arrays = [self.runtime.asdevicearray(config.device, array) for array in self.arrays]
        return seconds

    def step(self) -> list[Any]:
        returned = self.main(*self.arrays)
        results = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        self.arrays[: self.state_count] = results[: self.state_count]
        return results

    def result(self) -> list[Any]:
        return [array.to_host().copy() for array in self.step()]

    def sample(self, steps: int) -> float:
        begun = time.perf_counter()
        for _ in range(steps):
            self.step()
        return (time.perf_counter() - begun) / steps


def measure(make: Callable[[], Workload], uri: str, environment: Path, rounds: int) -> list[str]:
    with Side(partial(IreeRunner, environment, make)) as iree:
        compiled = iree.call("compile")
        if isinstance(compiled, str):
            return [compiled, "", ""]
        with Side(partial(Runner, uri, make)) as ours:
            try:
                error = relative_error(
                    iree.call("result", seconds=STEP_SECONDS), ours.call("start").arrays
                )
            except EOFError:
                return [duration(compiled), "Fails to run", ""]
            except TimeoutError:
                return [duration(compiled), f"Over {STEP_SECONDS} s", ""]
            if error > ours.call("tolerance"):
                return [duration(compiled), "Gives other results", ""]
            theirs, seconds = take_turns([iree, ours], rounds)
    return [duration(compiled), duration(theirs), against(theirs, seconds)]


def run(report: Report, workloads: Workloads, uri: str, environment: Path, rounds: int) -> None:
    report.table("IREE", "Workload", "IREE's compiler", "IREE's warm step", f"`{uri}`")
    for name, make in workloads.items():
        report.row(name, *measure(make, uri, environment, min(rounds, 3)))
