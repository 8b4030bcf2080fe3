import pytest

from backburn.core.errors import Invalid
from backburn.files.yaml_files import YamlFile


@pytest.mark.parametrize(
    ("text", "has_hint"),
    [
        ("tools: *\n", True),
        ("tools: [a, *_read]\n", True),
        ("tools:\n  *: {}\n", True),
        ("a: 1\ntools: *.read", True),
        ("tools: [a*, b\nnext: 1\n", False),
        ("a: !alias!x 1\n", False),
    ],
)
def test_quotes_are_suggested_only_for_a_value_that_starts_with_a_star(text, has_hint):
    with pytest.raises(Invalid) as refusal:
        YamlFile(text, "file")
    assert ("Put quotes around" in str(refusal.value)) == has_hint
