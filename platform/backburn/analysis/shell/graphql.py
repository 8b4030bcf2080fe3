"""What `gh api graphql` reads or changes."""

import re

from backburn.analysis.shell.options import has_option, values_of
from backburn.analysis.unknown import UNKNOWN

_VALUE = r"""(?:\$\w++|"[\w.=-]*+")"""
_HEADER = re.compile(r"\s*+(?:query|mutation)\b\s*+\w*+\s*+(?:\([\w\s$:!,]*+\))?")
_RESOLVE = re.compile(
    rf"\b(?:un)?resolveReviewThread\s*+\(\s*+input:\s*+\{{\s*+threadId:\s*+{_VALUE}\s*+\}}\s*+\)"
)
_REPOSITORY = re.compile(
    rf"\s*+\{{\s*+repository\s*+\(\s*+owner:\s*+({_VALUE})[\s,]*+name:\s*+({_VALUE})\s*+\)"
)
_ARGUMENTS = re.compile(r"\([\w\s$:,\[\]]*+\)")
# None of these leads out of the repository, as an owner or an assignee would.
_INNER_FIELDS = frozenset(
    "pullRequest pullRequests issue issues reviews reviewThreads comments labels nodes edges cursor "
    "pageInfo hasNextPage endCursor totalCount id databaseId number title body bodyText url state "
    "author login name path line originalLine startLine diffHunk isResolved isOutdated outdated "
    "isDraft isMinimized createdAt updatedAt submittedAt mergedAt mergeable reviewDecision headRefName "
    "baseRefName".split()
)


def only_reads(words: list[str]) -> bool:
    queries = _queries(words)
    is_plain = all(re.match(r"\s*(?:query\b|\{)", query) for query in queries)
    return bool(queries) and is_plain and not any("mutation" in query for query in queries)


def only_resolves_threads(words: list[str]) -> bool:
    """Such a mutation carries no text. Every other one takes an argument, so it has a bracket."""
    queries = _queries(words)
    if len(queries) != 1 or not (header := _HEADER.match(queries[0])) or only_reads(words):
        return False
    rest, count = _RESOLVE.subn("", queries[0][header.end() :])
    return count > 0 and bool(re.fullmatch(r"[\w\s{}:,]*", rest))


def repository_read(words: list[str]) -> str:
    """The owner/name of the only one that a query can read, or nothing."""
    queries = _queries(words)
    if len(queries) != 1:
        return ""
    header = _HEADER.match(queries[0])
    if not (found := _REPOSITORY.match(queries[0], header.end() if header else 0)):
        return ""
    rest = queries[0][found.end() :]
    fields = set(re.split(r"[\s{},]+", _ARGUMENTS.sub(" ", rest))) - {""}
    if not fields <= _INNER_FIELDS or re.search(r"nodes[\s,]*+\(", rest):
        return ""
    name = "/".join(_value(each, words) for each in found.groups())
    return name if re.fullmatch(r"[\w-]+/[\w.-]+", name) else ""


def _fields(words: list[str]) -> list[str]:
    return values_of(words, "fF", "--field", "--raw-field")


def _queries(words: list[str]) -> list[str]:
    """Empty if any of it cannot be read."""
    fields = [field for field in _fields(words) if not re.match(r"(?!query=)\w+=", field)]
    is_read = all(field.startswith("query=") and UNKNOWN not in field for field in fields)
    if not is_read or has_option(words, "", "--input"):
        return []
    return [field.removeprefix("query=") for field in fields]


def _value(given: str, words: list[str]) -> str:
    if given.startswith('"'):
        return given.strip('"')
    values = {f.partition("=")[2] for f in _fields(words) if f.startswith(f"{given[1:]}=")}
    return values.pop() if len(values) == 1 else ""
