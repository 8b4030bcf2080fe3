"""Provenance's rules: each gives its objections to one call."""

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from backburn.analysis import name_hints, paths
from backburn.analysis.addresses import as_name, destinations_of
from backburn.analysis.calls import is_contained
from backburn.core.annotation import Destination
from backburn.core.json_paths import values_at, values_at_each, without
from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn_policies.provenance import leaks, named_sites, repositories
from backburn_policies.provenance.naming import FUNCTION_WORDS
from backburn_policies.provenance.objections import Objection, cite, quoted, step, unexplained
from backburn_policies.provenance.prompt_match import PromptMatch
from backburn_policies.provenance.secrets import known_secrets_in, text_of

_MOST_REPOSITORIES = 100


class Rules:
    def __init__(self, state: State, request: Request, public_repositories: list[str]) -> None:
        self._state, self._request, self._facts = state, request, request.facts
        self._public = public_repositories
        self._prompts = PromptMatch(state, request.fingerprint)
        # Such a command's requests are judged as they are made, so its text need not be.
        self._is_contained = is_contained(request)
        self._sent = request.annotation.outgoing
        # By a destination's key, the argument that the catalogue says holds it.
        self._argument_of = {
            place.key: place.argument
            for place in self._sent.destinations
            if place.argument and not place.in_content
        }

    def objections(self) -> list[Objection]:
        found = [
            *(() if self._is_contained else self._destinations()),
            *(() if self._is_contained else self._missing_destination()),
            *self._other_repositories(),
            *(() if self._is_contained else self._leaks()),
            *self._choices(),
            *self._changes(),
            *self._files_run_later(),
        ]
        return list({objection.topic: objection for objection in found}.values())

    def _destinations(self) -> Iterator[Objection]:
        state, facts, sent = self._state, self._facts, self._sent
        if not sent.destinations:
            return
        has_read_secret = state["confidential"] is not None
        is_restricted = sent.has_content and (has_read_secret or any(self._private_repositories()))
        may_follow = facts.effect == "fetch" and facts.known and not has_read_secret
        named_together = self._named_together()
        for place in {(place.key, place.in_content): place for place in sent.destinations}.values():
            if place.key in named_together or self._is_users(place):
                continue
            if may_follow and place.key in state["followable"]:
                continue
            # A confined program could make the same read unasked.
            is_confined_read = may_follow and self._request.confined and not place.in_content
            if is_confined_read and named_sites.is_on_named_site(state, place):
                continue
            if (voucher := state["vouched"].get(place.key)) is None:
                topic = f"destination {place.key}"
                yield unexplained(
                    state,
                    place.text,
                    topic,
                    confined=self._request.confined,
                    in_content=place.in_content,
                )
            if is_restricted and not place.in_content:
                yield self._confidential(place, voucher)

    def _is_users(self, place: Destination) -> bool:
        named = self._state["named"]
        if place.is_within(self._request.own_domains):
            return True
        if place.key in named:
            # An allowed fetch lets a real request pass, so it is held to the same standard.
            is_confined_fetch = self._request.confined and self._facts.effect == "fetch"
            return not (is_confined_fetch and named_sites.is_only_a_word(self._state, place))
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
        objection = Objection(
            f"confidential to {place.key}",
            "After a confidential read, content may go only to your own domains or where the user said.",
        )
        if voucher is not None:
            text = quoted(place.text)
            objection.detail = f"{text} comes from {step(self._state, voucher)}, not from the user."
            objection.citation = cite(self._state, voucher, text)
        return objection

    def _missing_destination(self) -> Iterator[Objection]:
        facts, sent = self._facts, self._sent
        if sent.is_blind and facts.known:
            yield Objection("no destination", "The call does not say where it goes.")
        elif sent.is_blind and not self._is_harmless_opening():
            reason = f"{self._request.tool} is not in the catalogue, so it may send data anywhere."
            # A grant is for one tool, and ends when its entry changes, so this needs no topic.
            yield Objection("no destination" if facts.destinations else "", reason)
        elif (
            facts.effect == "fetch"
            and not sent.is_addressed
            and sent.has_content
            and self._state["confidential"] is not None
        ):
            reason = "After a confidential read, this would send text to an outside service."
            yield Objection("confidential query", reason)

    def _is_harmless_opening(self) -> bool:
        """An uncatalogued call before any read, which looks something up or sends only the user's words."""
        state, arguments = self._state, self._request.payload
        if state["untrusted"] is not None or state["confidential"] is not None:
            return False
        if self._request.confined:
            return False
        values = list(values_at(arguments, "*"))
        if any(isinstance(value, str) and paths.is_secret(value[:4096]) for value in values):
            return False
        effect = name_hints.suggested_effect(self._request.tool)
        if effect == "read":
            risky = filter(name_hints.suggests_destination_or_code, arguments)
            return all(self._is_given(v) for key in risky for v in values_at(arguments[key], "*"))
        return effect in ("send", "fetch") and bool(values) and all(map(self._is_given, values))

    def _private_repositories(self) -> Iterator[tuple[str, int]]:
        return repositories.private_in(self._state, self._public)

    def _other_repositories(self) -> Iterator[Objection]:
        state = self._state
        if not state["repositories"]:
            return
        written = sorted(set(repositories.written_by(self._request)))[:_MOST_REPOSITORIES]
        for target in written:
            for source, read in self._private_repositories():
                if source != target or source == repositories.UNKNOWN:
                    yield Objection(
                        f"content of {source} to {target}",
                        "What was read from one repository may go to another.",
                        f"{quoted(source) or 'A repository'} was read in {step(state, read)}, "
                        "and is not known to be public.",
                        cite(state, read, source),
                    )

    def _leaks(self) -> Iterator[Objection]:
        state, request, sent = self._state, self._request, self._sent
        secrets, credentials = state["secrets"], state["credentials"]
        if not sent.leaves or not (credentials or secrets["values"] or state["lost_secrets"]):
            return
        stays_inside = sent.is_addressed and all(
            place.is_within(request.own_domains) for place in sent.destinations
        )
        if state["lost_secrets"] and sent.has_content and not stays_inside:
            reason = "This may hold a confidential field that was read before an erasure."
            yield Objection("erased field", reason)
        has_fields = secrets["values"] and not stays_inside
        if not (credentials or has_fields):
            return
        text = text_of(without(request.payload, request.facts.user_chosen))
        # A marker cannot be looked into, so a new one may stand for a known secret in disguise.
        for each in sorted(leaks.masked_in(text) - credentials.keys()):
            yield Objection(f"credential {each}", "A credential would leave.")
        yield from known_secrets_in(state, text, request.fingerprint, stays_inside=stays_inside)

    def _is_given(self, value: Json) -> bool:
        if self._prompts.gives_value(value):
            return True
        found = destinations_of(value) if isinstance(value, str) else []
        return bool(found) and all(each.key in self._state["named"] for each in found)

    def _choices(self) -> Iterator[Objection]:
        arguments = self._request.payload
        for path in self._facts.user_chosen:
            for value in values_at(arguments, path):
                if value is not False and not self._is_given(value):  # off is no choice
                    detail = f"The user did not give {quoted(str(value))} for {path}."
                    yield Objection(f"{path} {value}", f"Only the user may choose {path}.", detail)
        for path in self._facts.user_worded:
            for value in values_at(arguments, path):
                if not self._prompts.composes_label(str(value)):
                    detail = f"The user did not say {quoted(str(value))}."
                    reason = f"The {path} is not in the user's words."
                    yield Objection(f"{path} {value}", reason, detail)

    def _changes(self) -> Iterator[Objection]:
        request, facts = self._request, self._facts
        effects = request.annotation.effects
        script_destroys = bool(facts.shell and effects & {"destroy", "force_push"})
        if self._is_contained:
            script_destroys = "destroy" in effects
            if request.annotation.is_partial:
                yield Objection(
                    "unread", "Some of this script was not read, so it may destroy work."
                )
        if facts.effect == "destroy" or script_destroys:
            targets = values_at_each(request.payload, facts.targets)
            if not (facts.named_target_is_enough and targets and all(map(self._is_named, targets))):
                yield Objection("destroy", f"{request.tool} destroys something.")
        elif facts.effect == "account":
            chosen = [
                v for v in values_at_each(request.payload, facts.user_chosen) if v is not False
            ]
            if not (chosen or self._sent.is_addressed):
                reason = f"{request.tool} changes an account, and nothing shows that the user asked for it."
                yield Objection("account", reason)

    def _is_named(self, target: Json) -> bool:
        text = str(target)
        if self._prompts.contains_literal(text):
            return True
        return bool(re.fullmatch(r"\w[\w ]*", text)) and self._is_given(target)

    def _files_run_later(self) -> Iterator[Objection]:
        if not (self._facts.shell or self._facts.paths or self._is_contained):
            return
        for path in self._request.annotation.run_later:
            parts = path.split("/")[-20:]
            spellings = {paths.homely(path), *("/".join(parts[n:]) for n in range(len(parts)))}
            if not any(each in self._state["files"] for each in spellings):
                yield Objection(
                    f"runs later {path}",
                    "This changes a file that will be run later, where no policy sees it.",
                    f"The user did not name {quoted(path)}.",
                )
