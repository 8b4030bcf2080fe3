"""GitHub's addresses, and the repositories that they name."""

import re

SERVER = re.compile(r"(?:https://)?(?:api\.|gist\.)?github\.com(?:/|$)")
API_PATH = re.compile(r"(?:https://api\.github\.com)?/?repos/([\w.-]+/[\w.-]+)")
PLAIN_REMOTE = re.compile(r"(?:https://github\.com/|git@github\.com:)([\w-]+/[\w.-]+?)(?:\.git)?")
"""Stricter than `repository_in`: a remote that matches in full can reach nothing but its repository."""
AROUND_NAME = re.compile(r"^(?:\w+://)?(?:git@)?(?:www\.)?github\.com[:/]|(?:\.git)?/?$")


def repository_in(place: str) -> str:
    """The owner/name in a GitHub address, or an empty name."""
    found = re.search(r"(?:^|[/@])github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?(?:/|$)", place)
    return found[1] if found else place if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", place) else ""
