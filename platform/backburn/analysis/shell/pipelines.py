"""Which commands' output a substitution, a loop or `xargs` gets."""

import re

from tree_sitter import Node

from backburn.analysis.shell.grammar import text_of

_MOST_STAGES, _MOST_LEVELS = 16, 16
_DISCARDS_ERRORS = re.compile(r"2> ?/dev/null")


def stages(statements: list[Node], *, takes_a_list: bool) -> list[Node]:
    """The plain commands of a pipeline, or none if it has anything else."""
    commands: list[Node] = []
    pending = statements[::-1]
    while pending:
        node = pending.pop()
        body, *rest = node.named_children or [node]
        if node.type == "pipeline":
            pending += reversed(node.named_children)
        elif node.type == "list" and takes_a_list and not commands:
            pending.append(rest[-1])  # the grammar starts `a && b 2>f | c` at `a`
        elif node.type == "redirected_statement" and all(
            _DISCARDS_ERRORS.fullmatch(text_of(each)) for each in rest
        ):
            pending.append(body)
        elif node.type == "command" and not any("redirect" in each.type for each in rest):
            commands.append(node)
        else:
            return []
    return commands


def stages_before(node: Node) -> list[Node]:
    """Those that surely supply all of its input."""
    pipeline = outer = node.parent
    if not pipeline or pipeline.type != "pipeline" or pipeline.child_count > 2 * _MOST_STAGES:
        return []
    # The grammar gives a last stage's redirections to the whole pipeline, or to the list that it ends.
    for _ in range(_MOST_LEVELS):
        if not outer or outer.type not in ("pipeline", "list", "redirected_statement"):
            before = [each for each in pipeline.named_children if each.end_byte <= node.start_byte]
            return stages(before, takes_a_list=True)
        if any("<" in text_of(each) for each in outer.children_by_field_name("redirect")):
            break
        outer = outer.parent
    return []


def loop_that_reads(command: Node, words: list[str]) -> Node | None:
    """The loop whose whole condition is `read NAME`."""
    if words[:-1] not in (["read"], ["read", "-r"]) or not words[-1].isidentifier():
        return None
    loop = command.parent
    is_plain_read = re.fullmatch(r"(?:IFS= )?read (?:-r )?\w+", text_of(command))
    if not (loop and is_plain_read and loop.children[0].type == "while"):
        return None
    # `exec` could give the loop another input.
    return loop if loop.named_child_count == 2 and "exec" not in text_of(loop) else None
