"""Where the tests find the source, the build and the real clients."""

import os
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACES = ROOT / "traces"
TPURR = Path(os.environ.get("TPURR", ROOT / "build/tpurr")).resolve()
OWN_PLUGIN = TPURR.parent / "api/libtpurr.so"

# XLA's CPU plugin, and the variables that make it JAX's first platform.
REAL_PLUGIN = Path(sysconfig.get_path("platlib"), "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
ON_REAL_PLUGIN = {
    "PJRT_NAMES_AND_LIBRARY_PATHS": f"xcpu:{REAL_PLUGIN}",
    "JAX_PLATFORMS": "xcpu,cpu",
}

# scripts/install-clients puts them beside the one that runs the tests.
LEGACY_ENV = Path(os.environ.get("LEGACY_ENV", Path(sys.prefix).with_name("legacy")))
TVM_ENV = Path(os.environ.get("TVM_ENV", Path(sys.prefix).with_name("tvm")))
