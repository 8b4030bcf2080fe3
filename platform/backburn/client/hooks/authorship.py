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
_ATTACHMENT = r"pasted_content|ide_\w+|hook_context|system[-_](?:reminder|note)|stdin(?=>\n)"
# Messages that a client is known to submit.
_MESSAGE = (
    r"\w+[-_]notification|(?:agent|teammate|cross-session)-message|bash-std\w+|local-command-\w+"
    r"|codex_\w+|channel|heartbeat|tick|skill"
)
# Clients give their own elements compound names, so one that is new counts too.
_OPENING = rf"(?m)(^[ \t]*)?<(?:({_ATTACHMENT})|({_MESSAGE})|([a-z]+[-_][\w-]+))(?=[\s>/])"
# What people wrap their own prompts in, and no client does.
_PERSONS_WRAPPERS = "task|request|prompt|question|instructions?|context|spec"
_WHOLLY_WRAPPED = rf"(?s)\s*<(?!(?:{_PERSONS_WRAPPERS})>)([A-Za-z]\w*)[\s>].*</\1>\s*"
# A tag as the subject of a sentence: "<my-button> does not render".
_SUBJECT = r"\s*<[\w-]+(?: [^<>\n]*/|/)?>[,:]? +[a-z']+[ ,.]"

# How the prompts begin that a client writes itself, and does not wrap.
_CLIENT_OPENINGS = {
    "claude-code": (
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
    ),
    "codex": (
        "# AGENTS.md instructions",
        "A previous agent produced the plan",
        "Another language model started to solve",
        "Message Type: ",
        # These quote a commit's title or a branch's name.
        "Review the code changes introduced by commit ",
        "Review the code changes against the base branch '",
    ),
    # Its steering updates carry the output of background commands too.
    "gemini": (
        "Background execution update:",
        "System: Please continue",
        "System: Potential loop detected",
        "User steering update:",
    ),
}
_CLAUDE_RELAYED = (" sent a message:", " sent a message while you were working:")
_GEMINI_FILES = "--- Content from referenced files ---"
_GEMINI_FILES_END = "--- End of content ---"
_CODEX_REQUEST = "## My request for Codex:"


def persons_part(client: str, prompt: str) -> str:
    """What is left of a prompt that a person submitted, without all that the client added."""
    kept, position = [], 0
    for start, end in sorted(_added_spans(client, prompt)):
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
    return paragraph if paragraph in persons_part("gemini", prompt) else ""


def _added_spans(client: str, prompt: str) -> Iterator[Span]:
    text = prompt.lstrip()
    if text.startswith(_CLIENT_OPENINGS[client]):
        yield 0, len(prompt)
    if client == "claude-code" and text.partition("\n")[0].rstrip().endswith(_CLAUDE_RELAYED):
        yield 0, len(prompt)
    if client == "gemini" and _GEMINI_FILES in prompt:
        yield len(before_gemini_files(prompt)), len(prompt)
    if client == "codex" and _CODEX_REQUEST in prompt:  # after the editor's files and selection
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
        if tag.end() <= covered:
            continue
        indent, attachment, message, unknown = tag.groups()
        is_leading = is_leading and not prompt[covered : tag.start()].strip()
        end = ends.get(attachment or message or unknown, 0)
        is_closed = end > tag.end()
        if is_closed:
            is_clients = True
        elif unknown:
            is_clients = is_leading and not re.compile(_SUBJECT).match(prompt, tag.start())
        else:
            is_clients = is_leading or indent is not None
        if not is_clients:  # clients close what they open, so a person only mentioned this tag
            is_leading = False
            continue
        # A prompt that opens with a message is the client's to its end.
        covered = end if is_closed and (attachment or not is_leading) else len(prompt)
        yield tag.start(), covered
