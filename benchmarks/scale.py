"""The default study through the command line, from 500 simulated rows to 2.5 million, and on one core against two.

python benchmarks/scale.py [small] [cores] [large]
"""

import os
import sys
import tempfile
from pathlib import Path

from harness import RARECAST, timed
from public_tables import simulated_registry

from rarecast.simulate import OUTCOME, simulate


def study(table, *options, outcome="event", under=()):
    with tempfile.TemporaryDirectory() as work:
        table.write_csv(path := Path(work) / "table.csv")
        del table
        return timed(*under, *RARECAST, "run", path, "--outcome", outcome, "--out", Path(work) / "study", *options)


parts = sys.argv[1:] or ["small", "cores", "large"]
if "small" in parts:
    print(f"--help: {min(timed(*RARECAST, '--help').seconds for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as compiled:
        for name in ("first run", "second run"):
            run = study(simulate(500).table, outcome=OUTCOME, under=["env", f"NUMBA_CACHE_DIR={compiled}"])
            print(f"500 rows, {name}: {run.seconds:.1f} s", flush=True)
if {"cores", "large"} & set(parts):
    base = study(simulated_registry(250_000))
    print(f"250,000 x 54: {base.seconds:.0f} s, {base.peak_gb:.1f} GB", flush=True)
if "cores" in parts:
    alone = study(simulated_registry(250_000), under=["taskset", "-c", min(os.sched_getaffinity(0))])
    print(f"On one core: {alone.seconds:.0f} s, {alone.seconds / base.seconds:.2f}x as long", flush=True)
if "large" in parts:
    large = study(simulated_registry(2_500_000))
    print(f"2,500,000 x 54: {large.seconds:.0f} s, {large.seconds / base.seconds:.1f}x as long, {large.peak_gb:.1f} GB")
