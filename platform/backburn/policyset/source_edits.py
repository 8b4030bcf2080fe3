"""Making one small change to a policy file, and leaving the rest of its text as it is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from difflib import SequenceMatcher
from io import StringIO

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.files.yaml_files import as_yaml
from backburn.policyset.policy_file import written

_EMPTY_DOCUMENT = re.compile(r"(?m)^---\s*\Z")


@dataclass(frozen=True)
class Edit:
    path: tuple[str, ...]
    """The keys that lead to a mapping or a list. Any that are missing are made."""
    added: dict[str, Json] | list[Json]
    """Keys to set in that mapping, or items to put in that list."""
    index: int | None = None
    """Where the items go. By default, last."""

    def applied_to(self, value: Json) -> Json:
        """A changed copy of a file's value."""
        return self._change(deepcopy(value), self.added)

    def as_text(self) -> str:
        """What it adds, under the keys that lead there."""
        return as_yaml(self._change(CommentedMap(), _on_one_line(self.added))).rstrip()

    def applied_to_source(self, source: str) -> str:
        wanted = self.applied_to(written(source))
        # Editing the text keeps its comments, but only reading it back shows that nothing else changed.
        with suppress(YAMLError, LookupError):
            for text in self._edited_texts(source):
                with suppress(Invalid):
                    if written(text) == wanted:
                        return text
        return as_yaml(wanted)

    def _edited_texts(self, source: str) -> Iterator[str]:
        """Ways to write the edited file, those that change the fewest lines first."""
        source = _EMPTY_DOCUMENT.sub("", source)
        document, indent, offset = load_yaml_guess_indent(source, yaml=_keeping_quotes())
        before = _dumped(document, indent, offset)
        after = _dumped(self._change(document, _on_one_line(self.added)), indent, offset)
        yield _with_lines_of(source, before, after)
        yield after

    def _change(self, value: Json, added: Json) -> Json:
        *parents, last = self.path
        holder = value
        for key in parents:
            holder[key] = _unshared(holder.get(key)) or {}
            holder = holder[key]
        if not holder.get(last):
            holder[last] = {} if isinstance(added, dict) else []
            if isinstance(holder, CommentedMap) and not parents and isinstance(added, list):
                holder[last] = _flowing([])  # a top-level list holds names, which fit on a line
        target = holder[last] = _unshared(holder[last])
        if isinstance(added, dict):
            target.update(added)
            return value
        start = len(target) if self.index is None else min(self.index, len(target))
        for number, item in enumerate(added):
            target.insert(start + number, item)
        return value


def _unshared(node: Json) -> Json:
    """A copy if it has an anchor, as a change to it would also reach its aliases."""
    if isinstance(node, CommentedMap | CommentedSeq) and node.anchor.value:
        node = deepcopy(node)
        node.yaml_set_anchor(None)
    return node


def _keeping_quotes() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    return yaml


def _dumped(document: Json, indent: int | None, offset: int | None) -> str:
    """`indent` and `offset` are those of the file's first list, or of its first mapping."""
    yaml, text = _keeping_quotes(), StringIO()
    step = (offset or 2) if offset is not None else (indent or 2)
    dash = step if offset is None else offset
    yaml.indent(mapping=step, sequence=dash + 2, offset=dash)
    yaml.dump(document, text)
    return text.getvalue()


def _with_lines_of(source: str, before: str, after: str) -> str:
    """`after`, with the author's own spacing on each line that it shares with `before`."""
    own, old, new = source.splitlines(), before.splitlines(), after.splitlines()
    if len(own) != len(old):
        return after
    lines: list[str] = []
    for change, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        lines += own[start:end] if change == "equal" else new[first:last]
    return "\n".join(lines) + "\n"


def _on_one_line(added: Json) -> Json:
    if isinstance(added, dict):
        return {key: _flowing(value) for key, value in added.items()}
    return [_flowing(item) for item in added]


def _flowing(value: Json) -> Json:
    if not isinstance(value, dict | list):
        return value
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
