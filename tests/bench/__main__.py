"""Runs the benchmarks in this folder: python3 -m tests.bench INPUTS [--runs N] [NAME]..."""

import argparse
import importlib
import tempfile
from pathlib import Path

from tests.bench.harness import COLUMNS, Bench


def main():
    modules = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if path.stem != "harness")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("names", nargs="*", help=", ".join(modules))
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory(prefix="armtrace-bench-") as scratch:
        bench = Bench(options.inputs.resolve(), Path(scratch), options.runs)
        for name in options.names or modules:
            module = importlib.import_module(f"tests.bench.{name}")
            bench.section(name, getattr(module, "COLUMNS", COLUMNS))
            module.run(bench)
    print("\nTargets missed: " + ("; ".join(bench.misses) or "none"))


main()
