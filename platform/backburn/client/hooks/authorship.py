"""Which part of a coding client's prompt a person wrote. The hook and `import` both ask here.

Clients send much else as a prompt: a sub-agent's answer, a peer's message, an attached file. Such
text can imitate any marker, so each rule only takes text away from the person, and none gives it back.
"""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    Span = tuple[int, int]

# Elements that a client puts beside a person's words.
_ATTACHMENT = r"pasted_content|ide_\w+|hook_context|system[-_](?:reminder|note)|stdin"
# Clients give their own elements compound names, so one that is new counts too.
_ELEMENT = r"[a-z]+[-_][\w-]+|channel|heartbeat|tick|skill"
_OPENING = rf"(?m)(^[ \t]*)?<(?:({_ATTACHMENT})|({_ELEMENT}))(?=[\s>/])"
_WHOLLY_WRAPPED = r"(?s)\s*<([A-Za-z]\w*)[\s>].*</\1>\s*"

# How the prompts begin that a client writes itself, and does not wrap.
_CLIENT_OPENINGS = (
    # Claude Code
    "[SYSTEM NOTIFICATION",
    "[SCHEDULED TASK",
    "[Subagent hand-back]",
    "[Request interrupted",
    "Activity was observed in",
    "Base directory for this skill:",
    "Continue from where you left off. This session",
    "Goal set:",
    "Implement the following plan:\n",
    "Stop hook feedback",
    "This session is being continued from",
    "Your background observer",
    # Codex
    "# AGENTS.md instructions",
    "A previous agent produced the plan",
    "Another language model started to solve",
    "Message Type: ",
    # Gemini CLI, whose steering updates carry the output of background commands too
    "Background execution update:",
    "System: ",
    "User steering update:",
)
_RELAYED = (" sent a message:", " sent a message while you were working:")
_GEMINI_FILES = "--- Content from referenced files ---"
_GEMINI_FILES_END = "--- End of content ---"
_CODEX_REQUEST = "## My request for Codex:"


def persons_part(prompt: str) -> str:
    """What is left of a prompt that a person submitted, without all that the client added."""
    kept, position = [], 0
    for start, end in sorted(_added_spans(prompt)):
        kept.append(prompt[position:start])
        position = max(position, end)
    if not kept:
        return prompt
    return "\n".join(piece.strip() for piece in [*kept, prompt[position:]] if piece.strip())


def parts(prompt: str, persons: str) -> list[tuple[str, str]]:
    """The texts to report, each with its author: what the person wrote, and then the rest."""
    if not persons.strip():
        return [(prompt, "model")]
    if persons.strip() == prompt.strip():
        return [(prompt, "person")]
    # Where the person's words are scattered, the whole is reported, so that nothing goes unjudged.
    return [(persons, "person"), (prompt.replace(persons, "", 1).strip(), "model")]


def before_gemini_files(prompt: str) -> str:
    return prompt.partition(_GEMINI_FILES)[0]


def after_gemini_input(prompt: str) -> str:
    """The last paragraph, since Gemini CLI puts only a blank line between piped input and a prompt."""
    before, marker, files = prompt.partition(_GEMINI_FILES)
    if marker and (marker in files or not files.rstrip().endswith(_GEMINI_FILES_END)):
        return ""  # the input may have forged the marker, to seem to be the prompt
    paragraph = before.rstrip().rpartition("\n\n")[2].strip()
    return paragraph if paragraph in persons_part(prompt) else ""


def _added_spans(prompt: str) -> Iterator[Span]:
    text = prompt.lstrip()
    if text.startswith(_CLIENT_OPENINGS) or text.partition("\n")[0].rstrip().endswith(_RELAYED):
        yield 0, len(prompt)
    if _GEMINI_FILES in prompt:
        yield len(before_gemini_files(prompt)), len(prompt)
    if _CODEX_REQUEST in prompt:  # what comes before is the editor's open files and selection
        yield 0, prompt.rindex(_CODEX_REQUEST) + len(_CODEX_REQUEST)
    if "<" in prompt:  # most prompts need no pattern compiled
        yield from _elements(prompt)


def _elements(prompt: str) -> Iterator[Span]:
    """Each runs to the last closing tag of its name, since its content can forge an earlier one."""
    if re.fullmatch(_WHOLLY_WRAPPED, prompt):
        yield 0, len(prompt)
    ends = {tag[1]: tag.end() for tag in re.finditer(r"</([\w-]+)(?: [^<>\n]*)?>", prompt)}
    covered = len(prompt) - len(prompt.lstrip())
    is_leading = True
    for tag in re.finditer(_OPENING, prompt):
        indent, attachment, element = tag.groups()
        is_mentioned = element and indent is None and element not in ends  # within a sentence
        if is_mentioned or tag.end() <= covered:
            continue
        is_leading = is_leading and not prompt[covered : tag.start()].strip()
        covered = ends.get(attachment or element, 0)
        # A prompt that opens with a message is the client's to its end.
        if covered < tag.end() or (element and is_leading):
            covered = len(prompt)
        yield tag.start(), covered
