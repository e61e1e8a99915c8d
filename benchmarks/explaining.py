"""What explanations add to a default study, and how near GUSTO-I's points score comes to the full model.

python benchmarks/explaining.py [TABLE ...]
"""

import sys
import tempfile
import time

from harness import DATA, RARECAST, print_table, timed
from public_tables import TABLES

import rarecast
from rarecast.simulate import OUTCOME, simulate

STUDIES = {
    "simulated_500": lambda: simulate(500).table.rename({OUTCOME: "event"}),
    "simulated_4000": lambda: simulate().table.rename({OUTCOME: "event"}),
    "bacteraemia": TABLES["bacteraemia"],
}


def in_python(table, *, explain):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        rarecast.run(table, outcome="event", explain=explain, out=folder, quiet=True)
        return time.perf_counter() - start


def as_a_command(table, *, explain):
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := f"{folder}/table.csv")
        choice = f"explain={str(explain).lower()}"
        return timed(*RARECAST, "run", path, "--outcome", "event", "--set", choice, "--out", f"{folder}/study").seconds


def overhead(name):
    """Of a whole study with its files."""
    table = STUDIES[name]()
    pairs = [(way(table, explain=False), way(table, explain=True)) for way in (as_a_command, in_python)]
    return [name, *(f"{without:.1f} s, {explained / without - 1:+.0%}" for without, explained in pairs)]


def points_score():
    settings = {"outcome": "day30", "drop": "regl,grpl,grps,tpa", "points_score": True, "explain": False}
    found = rarecast.run(DATA / "gusto" / "gusto.csv.gz", quiet=True, **settings).results.small_models
    figures = found.full_metrics["auroc"], found.points.metrics["auroc"], found.points.differences["auroc"]
    return [len(found.card.items), *(f"{each.estimate:.3f} ({each.low:.3f} to {each.high:.3f})" for each in figures)]


if __name__ == "__main__":
    in_python(STUDIES["simulated_500"](), explain=True)  # imports and compiled kernels are not either side's cost
    header = ["table", "the command: without, and added", "Python, after imports"]
    print_table(header, [overhead(name) for name in sys.argv[1:] or STUDIES])
    if not sys.argv[1:]:
        print()
        print_table(["predictors", "full AUROC", "points score", "difference"], [points_score()])
