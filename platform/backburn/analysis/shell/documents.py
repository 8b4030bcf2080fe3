"""The here-document or here-string that is the whole of a command's input."""

import re
from itertools import islice, product

from tree_sitter import Node

from backburn.analysis.shell import outlines
from backburn.analysis.shell.grammar import SyntaxTree
from backburn.analysis.shell.words import Expander, Variables
from backburn.analysis.unknown import UNKNOWN

_MOST_VALUES, _MOST_EXPANDED_CHARACTERS = 32, 2**20
_IN_A_DOCUMENT = re.compile(
    r"\\([\\$`])|\$([A-Za-z_]\w*)|\$\{(\w+)\}|\\\n|\$[\d({\[@*#?$!-]|`", re.A
)


def document_among(
    redirects: tuple[Node, ...], tree: SyntaxTree, expander: Expander
) -> tuple[str, bool] | None:
    """Its text, and whether bash expands that."""
    data = tree.data
    nested = [inner for each in redirects for inner in each.children_by_field_name("redirect")]
    inputs = [
        each
        for each in (*redirects, *nested)
        if re.match(rb"\d*<|0+>", data[each.start_byte : each.start_byte + 16])
    ]
    if len(inputs) != 1:
        return None
    start = inputs[0].start_byte
    # With a number or a {name} before it, it is some other descriptor's.
    if not data.startswith(b"<<", start) or re.match(rb"[\d}]", data[start - 1 : start]):
        return None
    if inputs[0].type == "herestring_redirect":
        readings = expander.readings(inputs[0].named_children[-1:], splits=False)
        return ("".join(readings[0]), False) if len(readings) == 1 else None
    return tree.documents.get(inputs[0].id)


def expanded_document(text: str, variables: Variables, position: int) -> list[str]:
    """An unquoted here-document's text, once for each choice of its variables' values."""
    names = dict.fromkeys(each[2] or each[3] for each in _IN_A_DOCUMENT.finditer(text))
    choices = {
        name: list(map(outlines.with_names, variables.at(name, position))) for name in names if name
    }
    chosen = list(islice(product(*choices.values()), _MOST_VALUES + 1))
    longest = max((len(value) for values in choices.values() for value in values), default=0)
    size = len(chosen) * (len(text) + longest * text.count("$"))
    if len(chosen) > _MOST_VALUES or size > _MOST_EXPANDED_CHARACTERS:
        return [UNKNOWN]
    return [_filled_in(text, dict(zip(choices, values, strict=True))) for values in chosen]


def _filled_in(text: str, values: dict[str, str]) -> str:
    return _IN_A_DOCUMENT.sub(
        lambda found: found[1] or values.get(found[2] or found[3], UNKNOWN), text
    )
