"""Respelling what the grammar misreads, in ways that mean the same to bash.

A respelling counts only if the new tree has the expected token where it was made. Otherwise the
place was inside some text, which the change would have altered.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

_MOST_NODES = 20_000
_ERRORS_AFTER_A_DOCUMENT = re.compile(
    rb"""(<<-? ?(?:\w++|'\w++'|"\w++") ++)(2>&1|2> ?/dev/null) *+\|(?![|&])"""
)
Expected = list[tuple[int, str]]
"""The position and the type of each token."""


def repaired(root: Node, data: bytes, expected: Expected) -> tuple[bytes, Expected]:
    """One round of changes. `expected` is from earlier rounds."""
    # It takes the pipe in `<<E 2>&1 | tail` for an error. Where errors go changes no judgement.
    if root.has_error and (found := list(_ERRORS_AFTER_A_DOCUMENT.finditer(data))):
        data = _ERRORS_AFTER_A_DOCUMENT.sub(
            lambda each: (each[1] + b"|&").ljust(len(each[0])), data
        )
        return data, expected + [(each.end(1), "|&") for each in found]
    for position in sorted(_lost_line_ends(root, data), reverse=True)[:256]:
        data = data[:position] + b";" + data[position:]
        expected = [(at + (at >= position), kind) for at, kind in expected] + [(position, ";")]
    return data, expected


def holds(root: Node, expected: Expected) -> bool:
    tokens = ((root.descendant_for_byte_range(at, at + 1), at, kind) for at, kind in expected)
    return all(
        token and token.start_byte == at and token.type == kind for token, at, kind in tokens
    )


def _lost_line_ends(root: Node, data: bytes) -> Iterator[int]:
    """After a pipeline of three commands, it may take the next lines for more arguments."""
    pending = [root]
    for _ in range(_MOST_NODES):
        if not pending:
            return
        node = pending.pop()
        pending += node.named_children
        if node.type != "command":
            continue
        words = [child for child in node.children if child.type != "comment"]
        for word, following in pairwise(words):
            if b"\n" in data[word.end_byte : following.start_byte]:
                yield word.end_byte
                break
