"""Reading the YAML that people write, with errors that give the file, the line and the likely fix."""

import io
import re
from contextlib import suppress

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from backburn.core import jsons, limits
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.files.problems import Location, Problem, describe


class YamlFile:
    """A file's value as plain JSON, and the line that each part of it came from."""

    def __init__(self, text: str, name: str, *, may_be_empty: bool = False) -> None:
        self.name, self._text = name, text
        self._lines: dict[Location, int] = {}
        self._yaml = YAML(typ="safe", pure=True)
        if indent := re.search(
            r"(?m)^ *(?:[\w-]+:|-)?\xa0", text
        ):  # from pasting a web page; it would change the nesting
            line = text.count("\n", 0, indent.start()) + 1
            raise Invalid(f"{name}:{line}: the line holds a non-breaking space; use plain spaces.")
        try:
            nodes = [node for node in self._yaml.compose_all(text) if node.value != ""]
            if len(nodes) > 1:
                raise self._at(nodes[1], "a second YAML document starts here; join them into one.")
            if not nodes and not may_be_empty:
                raise Invalid(f"{name}: the file is empty, or has only comments.")
            self.value = self._convert(nodes[0], ()) if nodes else {}
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        # The library lets these out too, for an unknown %YAML version or an escape beyond Unicode.
        except (YAMLError, ValueError, AssertionError, KeyError, OverflowError) as error:
            raise Invalid(f"{name}: this is not valid YAML: {error}") from None
        except RecursionError:
            raise Invalid(
                f"{name}: the file is nested deeper than the limit of {limits.NESTING} levels."
            ) from None

    def error(self, problems: list[Problem]) -> Invalid:
        located = sorted(
            (self._line(location), message, location) for location, message in problems
        )
        return Invalid(
            "\n".join(f"{self.name}:{n}: {describe((at, text))}" for n, text, at in located[:20])
        )

    def _line(self, location: Location) -> int:
        while location and location not in self._lines:
            location = location[:-1]
        return self._lines.get(location, 1)

    def _at(self, node: Node, message: str) -> Invalid:
        return Invalid(f"{self.name}:{node.start_mark.line + 1}: {message}")

    def _syntax_error(self, error: MarkedYAMLError) -> Invalid:
        number = (error.problem_mark or error.context_mark).line
        line = "".join(self._text.splitlines()[number : number + 1])
        start = error.context_mark or error.problem_mark
        hint = ""
        if "\t" in line or "\xa0" in line:
            hint = " The line holds a tab or a non-breaking space; use plain spaces."
        elif start.line == number and line.startswith("*", start.column):
            hint = " Put quotes around a value that starts with *."
        elif error.context and error.context_mark and error.context_mark.line != number:
            hint = f" This is {error.context} from line {error.context_mark.line + 1}."
        return Invalid(f"{self.name}:{number + 1}: this is not valid YAML: {error.problem}.{hint}")

    def _convert(self, node: Node, location: Location) -> Json:
        # Aliases can make a small file enormous or endless, so values are counted as they are met.
        if len(self._lines) > limits.POLICY_FILE_VALUES:
            raise self._at(
                node, f"the file is over the limit of {limits.POLICY_FILE_VALUES:,} values."
            )
        if len(location) > limits.NESTING:
            raise RecursionError
        self._lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            return [self._convert(item, (*location, n)) for n, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        if str(node.tag).endswith((":timestamp", ":value")):
            return node.value
        return self._scalar(node)

    def _scalar(self, node: Node) -> Json:
        with suppress(LookupError, TypeError, ValueError):
            value = _as_json(self._yaml.constructor.construct_object(node))
            if not isinstance(value, dict | list):
                return value
        raise self._at(node, f"{node.value[:60]!r} is neither text nor a finite number.")

    def _mapping(self, node: MappingNode, location: Location) -> Json:
        merged: dict[str, Json] = {}
        own: dict[str, Json] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._at(key, "a key must be plain text.")
            if key.tag.endswith(":merge"):
                sources = self._convert(value, (*location, f"<<{len(self._lines)}"))
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise self._at(key, "<< can merge only mappings.")
                    merged = source | merged
            elif (name := _as_json(key.value)) in own:
                first = self._lines[*location, name]
                raise self._at(key, f"{name!r} is given twice; it is also on line {first}.")
            elif "\xa0" in name:
                raise self._at(key, "the line holds a non-breaking space; use plain spaces.")
            else:
                self._lines[*location, name] = key.start_mark.line + 1
                own[name] = self._convert(value, (*location, name))
        return merged | own


def without_empty(value: Json, *paths: str) -> Json:
    """Leaves out keys with nothing under them, as when a section's lines are commented out.

    Only at these dotted paths, where `*` is any key or item. Elsewhere, as with a rule's `tools`,
    leaving a key out can mean "all", so an empty one stays an error.
    """
    for path in paths:
        value = _without_empty(value, path.split("."))
    return value


def _without_empty(value: Json, path: list[str]) -> Json:
    first, *rest = path
    if isinstance(value, list) and first == "*" and rest:
        return [_without_empty(item, rest) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if first not in ("*", key):
            kept[key] = item
        elif rest:
            kept[key] = _without_empty(item, rest)
        elif item is not None and item != {}:
            kept[key] = item
    return kept


def _as_json(scalar: object) -> Json:
    """Refuses bytes, infinities and a vast integer, and joins the halves of an escaped emoji."""
    return jsons.loads(jsons.dumps(scalar))


def as_yaml(value: Json, *, flow: bool = False) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = flow, 4096
    yaml.representer.ignore_aliases = lambda data: (
        type(data) in (dict, list, str, int, float, bool, type(None))
    )
    yaml.dump(value, text)
    return text.getvalue()
