"""Writes what `evaluate` found to a folder: results.json, and each of its tables as a CSV file."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from rarecast.errors import InputError
from rarecast.output.folder import check_folder, staged

__all__ = ["TABLES", "check_evaluation_folder", "write_evaluation"]

TABLES = ("metrics", "paired", "thresholds", "decision_curve", "calibration", "subgroups", "risk_groups")
_NAMES = ("results.json", *(f"{name}.csv" for name in TABLES))


def check_evaluation_folder(folder: Path, inputs: Collection[Path]) -> None:
    """Refuse a folder in which an evaluation would replace anything but an earlier one."""
    check_folder(folder, _NAMES, inputs=inputs)
    if (path := folder / "results.json").exists() and not _is_an_evaluation(path):
        raise InputError(
            f"{folder} holds other results, which the evaluation would replace. Choose another folder.", setting="out"
        )


def write_evaluation(
    folder: Path, results: Mapping[str, Any], tables: Mapping[str, pl.DataFrame], inputs: Collection[Path]
) -> None:
    """Write the results, and the tables that are not empty."""
    check_evaluation_folder(folder, inputs)
    with staged(folder, _NAMES) as staging:
        (staging / "results.json").write_text(json.dumps(results, indent=1, allow_nan=False), encoding="utf-8")
        for name, table in tables.items():
            if table.height:
                table.write_csv(staging / f"{name}.csv")


def _is_an_evaluation(path: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError, TypeError):
        return all("interval_methods" in each for each in json.loads(path.read_bytes()).values())
    return False
