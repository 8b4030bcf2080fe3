"""The links that a web search found, as opposed to those in its query, its prose or a page's text."""

import json
import re

from backburn.analysis import results
from backburn.core.jsons import Json

_CLAUDE_LIST = re.compile(r"(?m)^(?:Links: (\[.*)|No links found\.)$")
_CLAUDE_HEADING = re.compile(r"(?:Web search results for query: .*)?\s*+")
# Gemini's list follows prose that could imitate it, so only Google's own redirects count.
_GEMINI_SOURCE = re.compile(
    r"(?m)\((https://vertexaisearch\.cloud\.google\.com/grounding-api-redirect/[\w=-]++)\)$"
)


def hits_in(result: Json) -> list[str]:
    """The URL of each hit. A result of a shape that is not known has none."""
    if isinstance(result, str) and not result.lstrip().startswith(("{", "[")):
        return _in_text(result)
    found = []
    for structure in results.structures(result, every_block=False):
        found += _in_text(structure) if isinstance(structure, str) else _in_structure(structure)
    return found


def _in_structure(structure: Json) -> list[str]:
    """A list of hits, or `results` that are hits or, as Claude Code's are, groups of them."""
    items = structure.get("results") if isinstance(structure, dict) else structure
    hits = []
    for item in items if isinstance(items, list) else ():
        group = item.get("content") if isinstance(item, dict) else None
        hits += group if isinstance(group, list) else [item]
    return [hit["url"] for hit in hits if isinstance(hit, dict) and isinstance(hit.get("url"), str)]


def _in_text(text: str) -> list[str]:
    """As Claude Code shows it to its model and writes it in a transcript, or as Gemini CLI does."""
    if text.startswith('Web search results for "'):
        return _GEMINI_SOURCE.findall(text)
    lists = list(_CLAUDE_LIST.finditer(text))
    # Prose can imitate a list. The real one is the only one, or comes before any prose.
    if not lists or not (len(lists) == 1 or _CLAUDE_HEADING.fullmatch(text, 0, lists[0].start())):
        return []
    try:
        return _in_structure(json.loads(lists[0][1] or "[]"))
    except (ValueError, RecursionError):
        return []
