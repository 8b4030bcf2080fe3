"""What a rule may need from the log that is too large, or too rarely wanted, to keep in a state."""

from typing import Literal

from msgspec import Struct

from backburn.core.catalogue import Catalogue
from backburn.core.records import Entry


class Terms(Struct, frozen=True):
    """What one version of the policies asks people to agree to."""

    policies: dict[str, object]
    """For each enforced policy, a value that differs if it asks otherwise or others may answer."""
    catalogue: Catalogue


class NotLoaded(Exception):
    """A rule cannot go on without this. It has changed nothing: load it, and run the rule again."""

    def __init__(self, what: Literal["entry", "terms"], version: int) -> None:
        self.what, self.version = what, version


class Past(Struct):
    """A session tree's stored events, and the policies' terms, as far as they have been loaded."""

    entries: dict[int, Entry | None] = {}
    terms: dict[int, Terms] = {}

    def entry(self, version: int) -> Entry | None:
        """None if the log does not hold it."""
        if version not in self.entries:
            raise NotLoaded("entry", version)
        return self.entries[version]

    def terms_at(self, policy_set: int) -> Terms:
        if policy_set not in self.terms:
            raise NotLoaded("terms", policy_set)
        return self.terms[policy_set]
