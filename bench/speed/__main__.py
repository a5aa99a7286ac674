"""The simulator's speed against JAX's CPU backend, as the tables of docs/reference/speed.md.

Run it with the Python of the JAX environment. TPURR names the command (default: build/tpurr).
It fails if a result is wrong or a target is missed.
"""

import argparse
import os
import sys
from pathlib import Path

TPURR = os.environ.get("TPURR", str(Path(__file__).resolve().parents[2] / "build/tpurr"))
PARTS = "steps", "product", "planning", "iree", "suite"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/speed", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    add("--part", action="append", choices=PARTS, help="default: all; with a WORKLOAD, steps")
    add("--warm", action="store_true", help="time only warm steps, for tuning")
    add("--on", action="append", metavar="URI", help="a simulator to time; may be repeated")
    add("--rounds", type=int, default=9, help="samples of a warm step")
    add("--iree", type=Path, metavar="FOLDER", help="a Python environment that has IREE")
    add("--jax", type=Path, metavar="FOLDER", help="a checkout of JAX, for its tests")
    add("--share", type=float, default=0.05, help="of JAX's tests to run; 1 for all")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.share <= 1:
        parser.error("there must be at least one round, and a share above 0 and at most 1")
    if options.iree and not list(options.iree.glob("lib/python*/site-packages/iree")):
        parser.error(f"{options.iree} is not an environment with iree-base-compiler and -runtime")
    if options.jax and not (options.jax / "tests/lax_test.py").exists():
        parser.error(f"{options.jax} is not a checkout of JAX")
    return options


def main() -> int:
    options = parse()
    if "TPURR_ON" not in os.environ:
        if not os.access(TPURR, os.X_OK):
            sys.exit(f"there is no command {TPURR}; run scripts/build, or name it in TPURR")
        os.execv(TPURR, [TPURR, "run", "--", sys.executable, *sys.argv])

    # Only now, so that JAX is loaded once, and under `tpurr run`.
    import on_iree
    import planning
    import product
    import steps
    import suite
    from report import Report
    from workloads import WORKLOADS

    if set(options.workloads) - set(WORKLOADS):
        sys.exit(f"there is no such workload; they are {', '.join(WORKLOADS)}")
    workloads = {name: WORKLOADS[name] for name in options.workloads or WORKLOADS}
    parts = options.part or (["steps"] if options.workloads or options.warm else PARTS)
    uris = options.on or [steps.DEFAULT] + [steps.EXACT] * (not options.warm)
    report = Report()
    if "steps" in parts:
        (steps.run_warm if options.warm else steps.run)(report, workloads, uris, options.rounds)
    if "product" in parts:
        product.run(report, uris, options.rounds)
    if "planning" in parts:
        planning.run(report, uris[0])
    if "iree" in parts and options.iree:
        on_iree.run(report, workloads, uris[0], options.iree, options.rounds)
    if "suite" in parts and options.jax:
        suite.run(report, options.jax, options.share)
    met = report.finish(uris)
    for part, flag in ("iree", "iree"), ("suite", "jax"):
        if part in parts and not getattr(options, flag):
            print(f"\nThe part {part} was not measured, since it needs --{flag} FOLDER.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
