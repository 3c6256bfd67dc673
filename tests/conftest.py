import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from vxpipe.graph.registry import registry

# The same examples on every run, and no timing.
settings.register_profile(
    "vxpipe",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("vxpipe")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in its own folder, and whatever it registers ends with it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_ops", registry.all())
    for table in ("families", "passes", "rewrites"):
        monkeypatch.setattr(registry, table, dict(getattr(registry, table)))


_DATA = os.environ.get("VXPIPE_TEST_DATA") and Path(os.environ["VXPIPE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def data():
    """Real exports, footage and reference answers."""
    if _DATA and (_DATA / "models").is_dir():
        return _DATA
    reason = "VXPIPE_TEST_DATA does not name the folder of test data"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
