"""Each node of a script's syntax tree, with its subshell, its input, and what surely runs after it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from backburn.analysis.shell.grammar import SyntaxTree, is_plain

REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_SEQUENCES = {
    *("program", "compound_statement", "do_group", "case_item", "while_statement"),
    *("if_statement", "elif_clause", "else_clause", *_SUBSHELLS),
}


class Place(NamedTuple):
    """What the nodes around a node say of it."""

    shell_end: int
    sure_end: int = 0
    """Whatever runs between here and there runs after this, in the same shell."""
    and_end: int = 0
    """The end of the chain of `&&` that this is in."""
    feed: tuple[int, int] | None = None
    redirects: tuple[Node, ...] = ()
    """Those of the statement that this ends."""
    parent: str = ""
    in_function: bool = False
    is_captured: bool = False
    """Its output becomes words, as in `$(…)`."""


def walk(tree: SyntaxTree) -> Iterator[tuple[Node, Place]]:
    pending = [(tree.root, Place(len(tree.data) + 1))]
    while pending:
        node, place = pending.pop()
        yield node, place
        is_opaque = node.id in tree.hidden and node.id not in tree.documents
        if node.named_child_count and not (
            is_opaque or (node.type == "command" and is_plain(node))
        ):
            pending += reversed(list(_children(node, place, tree)))


def _children(node: Node, place: Place, tree: SyntaxTree) -> Iterator[tuple[Node, Place]]:
    kind, named = node.type, node.named_children
    in_function = place.in_function or kind == "function_definition"
    is_captured = place.is_captured or kind == "command_substitution"
    inner = Place(place.shell_end, 0, 0, place.feed, (), kind, in_function, is_captured)
    chain_end = max(place.and_end, node.end_byte)
    if kind in _SEQUENCES:
        yield from _statements(node, inner)
    elif kind == "list" and len(named) > 1:
        is_and = any(child.type == "&&" for child in node.children)
        and_end = chain_end if is_and else 0
        yield named[0], inner._replace(sure_end=place.sure_end, and_end=and_end)
        later = inner._replace(sure_end=and_end, and_end=and_end, redirects=place.redirects)
        for child in named[1:]:
            yield child, later
    elif kind == "pipeline":
        for child in named:
            is_fed = child.start_byte > node.start_byte
            start = place.feed[0] if place.feed else node.start_byte
            piped = inner._replace(
                feed=(start, child.start_byte) if is_fed else place.feed,
                redirects=place.redirects if child.end_byte == node.end_byte else (),
            )
            # The grammar takes `a && b >f | c` for a pipeline that starts at `a`.
            if child.type == "redirected_statement" and child.children[0].type == "list":
                yield child, piped._replace(sure_end=place.sure_end, and_end=chain_end)
            else:
                yield child, piped._replace(shell_end=child.end_byte)
    elif kind == "redirected_statement":
        redirects = tuple(child for child in named if child.type in REDIRECTS)
        redirected = inner._replace(and_end=chain_end, redirects=redirects)
        for child in named:
            if child.type in REDIRECTS:
                yield child, inner
            elif child.type == "list":
                yield child, redirected._replace(sure_end=place.sure_end)
            elif child.type == "pipeline":
                yield child, redirected
            else:
                yield child, redirected._replace(feed=feed_of(redirects, place))
    elif kind == "heredoc_redirect":
        for child in named:
            if child.type == "pipeline":
                yield child, inner._replace(feed=(node.start_byte, child.start_byte))
            elif child.type != "heredoc_body" or node.id not in tree.documents:
                yield child, inner
    else:
        if kind == "negated_command":
            inner = inner._replace(redirects=place.redirects)
        elif kind == "variable_assignments" or (
            kind == "declaration_command" and _declares_plainly(node, place)
        ):
            inner = inner._replace(sure_end=place.sure_end)
        for child in named:
            yield child, inner


def _statements(node: Node, inner: Place) -> Iterator[tuple[Node, Place]]:
    children = node.children
    branches = (
        child.start_byte for child in children if child.type in ("elif_clause", "else_clause")
    )
    inner = inner._replace(
        sure_end=next(branches, node.end_byte) if node.type == "if_statement" else node.end_byte,
        shell_end=node.end_byte if node.type in _SUBSHELLS else inner.shell_end,
    )
    for child, following in zip(children, [*children[1:], node], strict=True):
        if child.is_named and following.type == "&":
            yield child, inner._replace(sure_end=0, shell_end=child.end_byte)
        elif child.is_named:
            yield child, inner


def _declares_plainly(node: Node, place: Place) -> bool:
    """Otherwise it may fail, and set nothing."""
    keyword, *rest = node.children
    is_allowed = keyword.type != "local" or place.in_function
    return is_allowed and all(child.type == "variable_assignment" for child in rest)


def feed_of(redirects: tuple[Node, ...], place: Place) -> tuple[int, int] | None:
    for redirect in redirects:
        if re.match(rb"0?<(?!&|\s*/dev/(?:tty|stdin|fd/0))", (redirect.text or b"")[:32]):
            return place.feed[0] if place.feed else redirect.start_byte, redirect.end_byte
    return place.feed
