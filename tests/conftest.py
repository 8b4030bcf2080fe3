import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from backburn.deploy.deployment import open_deployment
from backburn.engine.opening import open_engine
from tests.in_process import Clock
from tests.running import Server, new_database

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

collect_ignore = [] if sys.platform == "linux" else ["confinement"]

# No test may reach a real deployment, and every process finds the sample policies.
for name in [
    name for name in os.environ if name.startswith("BACKBURN_") and name != "BACKBURN_POSTGRES_BIN"
]:
    del os.environ[name]
# A coding client may be running these tests. Its folders are not theirs to write, nor its marks to read.
for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX_", "GEMINI_CLI"))]:
    del os.environ[name]
os.environ["PYTHONPATH"] = str(Path(__file__).with_name("plugin"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with open_deployment(tmp_path_factory.mktemp("postgres"), None) as deployment:
        yield deployment.conninfo


@pytest.fixture
def conninfo(postgres):
    return new_database(postgres)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def engine(tmp_path, conninfo, clock):
    async with open_engine(tmp_path, conninfo, clock) as engine:
        yield engine


@pytest.fixture
async def other_engine(engine, tmp_path, conninfo, clock):
    """A second server's engine, on the same database."""
    async with open_engine(tmp_path, conninfo, clock) as engine:
        yield engine


@pytest.fixture(scope="module")
def server(request, postgres, tmp_path_factory):
    """A server for the whole module, with the module's POLICIES."""
    document = getattr(request.module, "DOCUMENT", None) or {"policies": request.module.POLICIES}
    with Server(tmp_path_factory.mktemp("data"), new_database(postgres), document) as server:
        yield server
