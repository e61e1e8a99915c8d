import json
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
    if not folder.is_dir():
        pytest.skip("needs the public data and R's values in ../shared")
    return folder


@pytest.fixture(scope="session")
def expected(shared):
    """The values that R gives."""
    return json.loads((shared / "reference" / "expected.json").read_text())
