"""The default study beside the same grid and intervals in scikit-learn and imbalanced-learn, as whole processes.

python benchmarks/default_study.py [table]
"""

import sys
import tempfile
from pathlib import Path

from harness import CORES, RARECAST, peer, timed
from public_tables import TABLES

with tempfile.TemporaryDirectory() as work:
    name = sys.argv[1] if len(sys.argv) > 1 else "bacteraemia"
    TABLES[name]().write_csv(path := Path(work) / "table.csv")
    ours = timed(*RARECAST, "run", path, "--outcome", "event", "--out", Path(work) / "study")
    theirs = timed(*peer("sklearn", "default_grid.py"), path)
    print(
        f"{name}, {CORES} core(s): rarecast {ours.seconds:.0f} s, "
        f"the peer {theirs.seconds:.0f} s: {theirs.seconds / ours.seconds:.1f}x"
    )
    TABLES["births"]().write_csv(path)
    births = timed(*RARECAST, "run", path, "--outcome", "event", "--out", Path(work) / "births")
    print(f"All the births: {births.seconds:.0f} s, with a peak of {births.peak_gb:.2f} GB")
