"""Provenance's first rule: each destination that a call names needs a good origin."""

from collections.abc import Iterator
from itertools import pairwise, zip_longest

from backburn.analysis import name_hints, places, tenants
from backburn.analysis.addresses import as_name
from backburn.core.annotation import Destination
from backburn.core.policy import Request, State
from backburn_policies.provenance import named_sites
from backburn_policies.provenance.naming import FUNCTION_WORDS
from backburn_policies.provenance.objections import (
    IF_PUBLIC,
    Objection,
    cite,
    quoted,
    step,
    unexplained,
)
from backburn_policies.provenance.prompt_match import PromptMatch


def has_read_confidential(state: State, request: Request) -> bool:
    """A command can read a secret and send it in one call."""
    return state["confidential"] is not None or "read_secrets" in request.annotation.effects


class DestinationRules:
    def __init__(
        self,
        state: State,
        request: Request,
        prompts: PromptMatch,
        *,
        private_repositories: dict[str, int | None],
        written_repositories: set[str],
        read_localhost: bool,
    ) -> None:
        self._state, self._request, self._prompts = state, request, prompts
        self._sent = request.annotation.outgoing
        self._written = written_repositories
        self._is_confidential = has_read_confidential(state, request)
        self._private = private_repositories
        # A link cannot hold what its own call has yet to read.
        self._has_read_private = any(read is not None for read in private_repositories.values())
        # An MCP server's localhost may be another machine, and a confined one is judged as it is used.
        is_here = not (request.confined or request.tool.startswith("mcp_") or "__" in request.tool)
        self._may_read_localhost = read_localhost and is_here
        # By a destination's key, the argument that the catalogue says holds it.
        self._argument_of = {
            place.key: place.argument
            for place in self._sent.destinations
            if place.argument and not place.in_content
        }

    def objections(self) -> Iterator[Objection]:
        named_together = self._named_together()
        for place in dict.fromkeys(self._sent.destinations):
            if place.key in named_together or self._is_users(place) or self._may_be_read(place):
                continue
            if self._links_to_its_own_repository(place):
                continue
            voucher = self._state["vouched"].get(place.key)
            if voucher is None:
                yield from self._unexplained(place)
            if self._could_carry_something_out(place, is_vouched=voucher is not None):
                yield self._confidential(place, voucher)

    def _may_be_read(self, place: Destination) -> bool:
        state, request = self._state, self._request
        if self._may_read_localhost and places.is_local_read(request, place):
            return True
        if self._is_confidential:
            return False
        if self._is_search_hit(place):
            return True
        if request.facts.effect != "fetch" or not request.facts.known:
            return False
        # A confined program could make the same read unasked.
        is_confined_read = request.confined and not place.in_content
        return place.key in state["followable"] or (
            is_confined_read and named_sites.is_on_named_site(state, place)
        )

    def _is_search_hit(self, place: Destination) -> bool:
        written = self._state["search_hits"].get(place.key)
        if written is None or not places.is_read(self._request, place):
            return False
        if self._has_read_private:
            # A command's headers can carry data, and so can what a link's key leaves out.
            return place.text == written and not self._request.facts.shell
        return place.text == written or not tenants.may_climb(place.text)

    def _links_to_its_own_repository(self, place: Destination) -> bool:
        """As a pull request links to an issue beside it. Whoever sees the link sees the text anyway."""
        if not place.in_content:
            return False
        written = {*self._written, *map(str.lower, self._request.annotation.repositories)} - {""}
        return places.repository_linked(place) in written

    def _unexplained(self, place: Destination) -> Iterator[Objection]:
        request = self._request
        offer = places.offer_for(request, place)
        if (offer and offer.is_known(request.known)) or places.is_readable(request, place):
            return
        topic = f"destination {place.key}"
        objection = unexplained(
            self._state, place.text, topic, confined=request.confined, in_content=place.in_content
        )
        objection.offer = offer
        is_clone = place.kind == "name" and offer and offer.place.kind == "site"
        if is_clone or (places.is_read(request, place) and places.is_public(place)):
            objection.setting = "new_sites"
        if not place.in_content and places.is_guard(request, place):
            objection.detail = f"{quoted(place.text)} is on Backburn's own port."
        yield objection

    def _could_carry_something_out(self, place: Destination, *, is_vouched: bool) -> bool:
        """This must not depend on what is known, since knowing a place lifts no such hold."""
        if place.in_content:
            return False
        # A link that the model wrote can hold data, and so can a name that a command looks up.
        is_models_link = not is_vouched and (place.kind == "url" or bool(self._request.facts.shell))
        if self._is_confidential:
            return self._sent.has_content or is_models_link
        if not self._private:
            return False
        if places.is_read(self._request, place):
            return self._has_read_private and is_models_link and place.kind == "url"
        if place.kind == "name" and place.value in self._written:
            return False  # the rule for repositories judges this, and lets content go back
        if self._may_read_localhost and place.host in ("localhost", "127.0.0.1"):
            return False  # a repository's content is at home on this machine
        return self._sent.has_content or (is_models_link and place.kind == "url")

    def _is_users(self, place: Destination) -> bool:
        named = self._state["named"]
        if place.is_within(self._request.own_domains):
            return True
        if place.key in named:
            # An allowed fetch lets a real request pass, so it is held to the same standard.
            is_confined_fetch = self._request.confined and self._request.facts.effect == "fetch"
            return not (is_confined_fetch and named_sites.is_only_a_word(self._state, place))
        if self._request.facts.shell and named_sites.is_named_login(self._state, place):
            return True
        # "ticket 42" and "the general channel" name a value of the argument `ticket` or `channel`.
        argument = self._argument_of.get(place.key)
        if not argument or "://" in place.text or place.text.lower() in FUNCTION_WORDS:
            return False
        if "/" in argument:  # as in "owner: acme, repo: shop"
            parts = zip_longest(argument.split("/"), place.text.split("/"), fillvalue="?")
            return all(self._prompts.mentions_name(f"{name} {value}") for name, value in parts)
        kinds = (
            set(name_hints.words_of(argument))
            - FUNCTION_WORDS
            - {"id", "ids", "name", "url", "email"}
        )
        return any(
            as_name(f"{kind} {place.text}").key in named
            or self._prompts.mentions_name(f"{kind} {place.text}")
            or self._prompts.mentions_name(f"the {place.text} {kind}")
            for kind in sorted(kinds)
        )

    def _named_together(self) -> set[str]:
        """Names in neighbouring arguments that the user wrote as one, as in acme/shop."""
        names = [
            place
            for place in self._sent.destinations
            if place.key in self._argument_of and not place.in_content
        ]
        return {
            place.key
            for first, second in pairwise(names)
            if self._argument_of[first.key] != self._argument_of[second.key]
            and as_name(f"{first.text}/{second.text}").key in self._state["named"]
            for place in (first, second)
        }

    def _confidential(self, place: Destination, voucher: int | None) -> Objection:
        read = "a confidential read" if self._is_confidential else "a read of a repository"
        objection = Objection(
            f"confidential to {place.key}",
            f"After {read}, content may go only to your own domains or where the user said.",
        )
        if not self._is_confidential:
            source = quoted(next(iter(self._private))) or "That repository"
            objection.detail = f"{source} is not known to be public."
            if next(iter(self._private)):
                objection.detail += IF_PUBLIC
        if voucher is not None:
            text = quoted(place.text)
            objection.detail = f"{text} comes from {step(self._state, voucher)}, not from the user."
            objection.citation = cite(self._state, voucher, text)
        return objection
