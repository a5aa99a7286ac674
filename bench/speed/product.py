"""A large matrix product through JAX, against oneDNN called directly with its own threads."""

import contextlib
import ctypes
import ctypes.util
import time
from functools import partial
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from report import Report
from sides import PEER, Runner, Side, take_turns
from workloads import Workload, normal, relative_error, stateless

SIDE = 2048


def make() -> Workload:
    return stateless(jnp.matmul, normal(SIDE, SIDE), normal(SIDE, SIDE, seed=1), tpu_tolerance=0.01)


class Direct:
    def __init__(self) -> None:
        self.sgemm: Any = ctypes.CDLL(ctypes.util.find_library("dnnl")).dnnl_sgemm
        size, array = ctypes.c_int64, np.ctypeslib.ndpointer(np.float32)
        self.sgemm.argtypes = (
            *(ctypes.c_char, ctypes.c_char, size, size, size),
            *(ctypes.c_float, array, size, array, size),
            *(ctypes.c_float, array, size),
        )
        self.operands = make().inputs
        self.product = np.zeros((SIDE, SIDE), np.float32)

    def sample(self, steps: int) -> float:
        lhs, rhs = self.operands
        begun = time.perf_counter()
        for _ in range(steps):
            self.sgemm(b"N", b"N", SIDE, SIDE, SIDE, 1, lhs, SIDE, rhs, SIDE, 0, self.product, SIDE)
        return (time.perf_counter() - begun) / steps

    def result(self) -> list[Any]:
        self.sample(1)
        return [self.product]


def run(report: Report, uris: list[str], rounds: int) -> None:
    with contextlib.ExitStack() as stack:
        direct = stack.enter_context(Side(Direct))
        sides = [stack.enter_context(Side(partial(Runner, uri, make))) for uri in (PEER, *uris)]
        expected = direct.call("result")
        for uri, side in zip((PEER, *uris), sides):
            if relative_error(side.call("start").arrays, expected) > side.call("tolerance"):
                report.fail(f"the large product on {uri} is WRONG")
        seconds = take_turns([direct, *sides], rounds)
    report.table("Large matrix product", "f32", "oneDNN", "XLA:CPU", *(f"`{u}`" for u in uris))
    report.row(f"{SIDE}³", *(f"{2 * SIDE**3 / each / 1e9:.0f} GFLOP/s" for each in seconds))
    onednn, xla, *ours = seconds
    report.goal("Large product, against oneDNN", 0.9, [onednn / each for each in ours])
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        report.goal("Large product, with bf16 instructions", 1.5, [xla / each for each in ours])
