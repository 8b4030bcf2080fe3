"""The shipped policy files that others can extend. Packages offer them through an entry point."""

from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files


@cache
def packs() -> dict[str, str]:
    """Each pack's text, by name. A pack's scenarios are beside it, as NAME.test.yaml."""
    found = {}
    for point in entry_points(group="backburn.packs"):
        for file in files(point.value).iterdir():
            if file.name.endswith(".yaml") and file.name.count(".") == 1:
                found[file.name.removesuffix(".yaml")] = file.read_text("utf-8")
    return dict(sorted(found.items()))
