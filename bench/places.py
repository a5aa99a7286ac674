"""Where the benchmarks find the command, and XLA's CPU plugin in the Python that runs them."""

import os
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TPURR = os.environ.get("TPURR", str(ROOT / "build/tpurr"))
REAL_PLUGIN = f"{sysconfig.get_path('platlib')}/xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"
