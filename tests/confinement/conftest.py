import pytest

from tests.confinement.machine import Machine


@pytest.fixture
def machine(server):
    """A scratch home and workspace, with the address and token of the module's server."""
    with Machine(server) as machine:
        yield machine
