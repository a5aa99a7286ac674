"""Kernels from TVM, in a process that has no TVM. That is in an environment of its own."""

import pytest
from support.commands import Tpurr, run
from support.places import TVM_ENV

# exp(a @ b): it has a workspace, a parallel loop and a dimension that is not fixed.
BUILD = """
import tvm
from tvm import te

rows = te.var("rows")
a, b = te.placeholder((rows, 64), name="a"), te.placeholder((64, 8), name="b")
k = te.reduce_axis((0, 64))
product = te.compute((rows, 8), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k))
result = te.compute((rows, 8), lambda i, j: te.exp(product[i, j]), name="result")
schedule = tvm.s_tir.Schedule(
    te.create_prim_func([a, b, result]).with_attr("global_symbol", "dense"))
schedule.parallel(schedule.get_loops(schedule.get_sblock("result"))[0])
for target in "llvm", "c":
    tvm.compile(schedule.mod, target=target).export_library(target + ".so")
"""

# Written against apache-tvm-ffi's header, and linked to its runtime.
SHIFT = """
#include <tvm/ffi/c_api.h>

int __tvm_ffi_shift(void *self, const TVMFFIAny *arguments, int32_t count, TVMFFIAny *result) {
  TVMFFIByteArray text = {"a text that is too long to be stored in place", 45};
  if (count == 2) return TVMFFIStringFromByteArray(&text, result);
  if (arguments[1].type_index != kTVMFFIDLTensorPtr || arguments[2].type_index != kTVMFFIFloat) {
    TVMFFIErrorSetRaisedFromCStr("ValueError", "the amount must be a float");
    return -1;
  }
  const DLTensor *from = arguments[0].v_ptr, *to = arguments[1].v_ptr;
  *(float *)to->data = *(float *)from->data + arguments[2].v_float64;
  return 0;
}
"""

PROGRAM = """
    import importlib.util, jax, numpy as np
    assert not importlib.util.find_spec("tvm_ffi")

    def show(name, function, *arguments):
        try:
            print(name, np.asarray(jax.jit(function)(*arguments)))
        except jax.errors.JaxRuntimeError as error:
            print(name, " ".join(str(error).split()))

    random = np.random.default_rng(0)
    a, b = (random.normal(size=size).astype(np.float32) / 8 for size in [(5, 64), (64, 8)])
    for target in "llvm", "c":
        dense = jax.ffi.ffi_call(target, jax.ShapeDtypeStruct((5, 8), np.float32))
        show(target, lambda x, y: abs(dense(x * 2, y) - np.exp(2 * a @ b)).max(), a, b)
        show(target + "-shape", dense, a, b[1:])
    shift = jax.ffi.ffi_call("shift", jax.ShapeDtypeStruct((), np.float32))
    show("shift", lambda x: shift(x, amount=0.5), 2.0)
    show("shift-error", lambda x: shift(x, amount=1), 2.0)
    show("shift-returns", shift, 2.0)
"""


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    tpurr = Tpurr(tmp_path_factory.mktemp("tvm"))
    run(TVM_ENV / "bin/python", "-c", BUILD, cwd=tpurr.folder)
    (ffi,) = TVM_ENV.glob("lib/python3*/site-packages/tvm_ffi")
    runtime = f"-I{ffi}/include", f"-L{ffi}/lib", "-ltvm_ffi"
    run(
        "cc", "-shared", "-fPIC", "-xc", "-", "-o", tpurr.folder / "shift.so", *runtime, stdin=SHIFT
    )
    kernels = "llvm=llvm.so:dense", "c=c.so:__tvm_ffi_dense", "shift=shift.so:shift"
    words = "run", *(f"--kernel={kernel}" for kernel in kernels), *tpurr.python(PROGRAM)
    assert "LD_LIBRARY_PATH" in tpurr(*words, status=2, PATH="/usr/bin").stderr
    lines = tpurr(*words, PATH=f"/usr/bin:{TVM_ENV}/bin").stdout.splitlines()
    return dict(line.split(" ", 1) for line in lines)


@pytest.mark.parametrize("target", ["llvm", "c"])
def test_a_compiled_kernel_runs_inside_jit(printed, target):
    assert float(printed[target]) < 1e-5
    assert printed[target + "-shape"].startswith("INVALID_ARGUMENT")
    assert "b.shape[0]" in printed[target + "-shape"]


def test_a_function_on_tvms_own_runtime(printed):
    assert printed["shift"] == "2.5"
    assert printed["shift-error"].endswith("ValueError: the amount must be a float")
    assert "must write into the results" in printed["shift-returns"]
