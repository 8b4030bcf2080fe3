import pytest

from tests.core.specification import Spec


@pytest.fixture
def spec():
    """A session that has had one prompt."""
    spec = Spec()
    spec.prompt(user="ana")
    spec.judged.clear()
    return spec
