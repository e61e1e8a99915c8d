import json
import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """As in a study. On arrays this small, BLAS threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def r_files():
    """The folder of the simulated tables that R was given."""
    return Path(__file__).parent / "reference"


@pytest.fixture(scope="session")
def expected(r_files):
    """The values that R gives."""
    return json.loads((r_files / "expected.json").read_text())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With RARECAST_ALL_TESTS set, a test that lacks its data, its browser or a library fails instead of skipping."""
    report = yield
    if report.skipped and os.environ.get("RARECAST_ALL_TESTS") and not item.get_closest_marker("skipif"):
        report.outcome, report.longrepr = (
            "failed",
            f"Every test must run, but this one was skipped: {call.excinfo.value}",
        )
    return report
