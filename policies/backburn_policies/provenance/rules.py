"""Provenance's rules: each gives its objections to one call."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from backburn.analysis import name_hints, named_commands
from backburn.analysis.addresses import destinations_of
from backburn.analysis.calls import is_contained
from backburn.analysis.shell import gh
from backburn.core.json_paths import values_at, values_at_each, without
from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn_policies.provenance import leaks, remotes, repositories, run_later, unknown_tools
from backburn_policies.provenance.destinations import DestinationRules, has_read_confidential
from backburn_policies.provenance.objections import IF_PUBLIC, Objection, cite, quoted, step
from backburn_policies.provenance.prompt_match import PromptMatch
from backburn_policies.provenance.secrets import known_secrets_in, text_of

_MOST_REPOSITORIES = 100


class Options(NamedTuple):
    """The policy's parameters of these names."""

    public_repositories: list[str]
    read_localhost: bool
    remember_tools: bool
    remember_workflows: bool


class Rules:
    def __init__(self, state: State, request: Request, options: Options) -> None:
        self._state, self._request, self._facts = state, request, request.facts
        self._options = options
        self._prompts = PromptMatch(state, request.fingerprint)
        # Such a command's requests are judged as they are made, so its text need not be.
        self._is_contained = is_contained(request)
        self._sent = request.annotation.outgoing
        # The `shell` policy has a setting for each effect of a command.
        self._is_judged = request.are_commands_judged and bool(self._facts.shell)

    def objections(self) -> list[Objection]:
        return [
            *(() if self._is_contained else self._where_it_goes()),
            *self._other_repositories(),
            *(() if self._is_contained else self._leaks()),
            *self._choices(),
            *self._changes(),
            *run_later.objections(
                self._state, self._request, can_remember=self._options.remember_workflows
            ),
        ]

    def _where_it_goes(self) -> list[Objection]:
        """A command that is allowed by name may go where it does, until it could carry something out."""
        request, rules = self._request, self
        if request.allowed_commands and self._sent.leaves and not self._could_leak():
            rest = named_commands.without_allowed(request, request.allowed_commands)
            rules = self if rest is request else Rules(self._state, rest, self._options)
        return [*rules._destinations(), *rules._missing_destination()]

    def _destinations(self) -> Iterator[Objection]:
        if self._sent.destinations:
            yield from DestinationRules(
                self._state,
                self._request,
                self._prompts,
                private_repositories=self._private_repositories,
                written_repositories=self._written_repositories,
                read_localhost=self._options.read_localhost,
            ).objections()

    def _missing_destination(self) -> Iterator[Objection]:
        facts, sent = self._facts, self._sent
        if sent.is_blind and facts.known:
            yield from self._unaddressed()
        elif sent.is_blind and not self._is_harmless_opening():
            yield from self._unknown_tool()
        elif (
            facts.effect == "fetch"
            and not sent.is_addressed
            and sent.has_content
            and self._state["confidential"] is not None
        ):
            reason = "After a confidential read, this would send text to an outside service."
            yield Objection("confidential query", reason)

    def _unaddressed(self) -> Iterator[Objection]:
        found, is_git = self._request.annotation, self._only_pushes_and_posts()
        if not self._could_leak() or (is_git and self._only_resolves_threads()):
            # `shell` cannot be set to allow what it does not understand.
            is_shells = is_git or (self._is_judged and "unresolved" in found.effects)
            reason = "The call does not say where it goes."
            yield Objection(
                "no destination", reason, setting="unaddressed", is_left_to_shell=is_shells
            )
        elif has_read_confidential(self._state, self._request):
            what = "a push or a post" if is_git else "this call"
            yield Objection(
                "no destination", f"After a confidential read, {what} may carry it out."
            )
        elif not is_git:
            reason = "This call may carry out what was read from a repository."
            source = next(iter(self._private_repositories))
            yield self._about_repository(source, "no destination", reason)
        elif not all(remotes.targets_of(self._state, self._request)):
            reason = "Nothing shows that this goes back to the repository that was read."
            source = next(iter(self._private_repositories))
            yield self._about_repository(source, "no destination", reason)

    def _unknown_tool(self) -> Iterator[Objection]:
        request, could_leak = self._request, self._could_leak()
        can_be_known = self._options.remember_tools and not could_leak
        offer = unknown_tools.offer_for(request) if can_be_known else None
        if offer:
            yield from unknown_tools.other_repositories(self._state, request)
        if offer and offer.is_known(request.known):
            return
        reason = f"{request.tool} is not in the catalogue, so it may send data anywhere."
        # A grant is for one tool, and ends when its entry changes, so this needs no topic.
        topic = "no destination" if self._facts.destinations else ""
        yield Objection(topic, reason, setting=None if could_leak else "unknown_tools", offer=offer)

    def _could_leak(self) -> bool:
        return has_read_confidential(self._state, self._request) or bool(self._private_repositories)

    def _only_pushes_and_posts(self) -> bool:
        """Whether `shell` judges all that it sends as pushes and posts, each to its repository."""
        actions = self._request.annotation.git
        if (
            not (self._is_judged and (actions.pushes or actions.posts))
            or actions.is_otherwise_blind
        ):
            return False
        return actions.other_effects.isdisjoint({"upload", "unresolved"})

    def _only_resolves_threads(self) -> bool:
        """That sends no text, wherever it goes."""
        found = self._request.annotation
        count = sum(gh.only_resolves_threads(list(words)) for words in found.commands)
        is_elsewhere = found.git.is_redirected or found.git.pushes
        return not is_elsewhere and count == len(found.git.posts)

    def _is_harmless_opening(self) -> bool:
        """An uncatalogued call before any read, which looks something up or sends only the user's words."""
        state, arguments = self._state, self._request.payload
        if state["untrusted"] is not None or state["confidential"] is not None:
            return False
        if self._request.confined:
            return False
        values = list(values_at(arguments, "*"))
        if unknown_tools.names_a_secret(self._request):
            return False
        effect = name_hints.suggested_effect(self._request.tool)
        if effect == "read":
            risky = filter(name_hints.suggests_destination_or_code, arguments)
            return all(self._is_given(v) for key in risky for v in values_at(arguments[key], "*"))
        return effect in ("send", "fetch") and bool(values) and all(map(self._is_given, values))

    @cached_property
    def _private_repositories(self) -> dict[str, int | None]:
        return repositories.private_in(
            self._state, self._options.public_repositories, self._request
        )

    @cached_property
    def _written_repositories(self) -> set[str]:
        return set(repositories.written_by(self._state, self._request))

    def _other_repositories(self) -> Iterator[Objection]:
        if not (self._state["repositories"] or self._request.annotation.repositories_read):
            return
        if self._only_pushes_and_posts() and self._only_resolves_threads():
            return
        reason = "What was read from one repository may go to another."
        for target in sorted(self._written_repositories)[:_MOST_REPOSITORIES]:
            for source in self._private_repositories:
                if source != target or source == repositories.UNKNOWN:
                    yield self._about_repository(source, f"content of {source} to {target}", reason)

    def _about_repository(self, source: str, topic: str, reason: str) -> Objection:
        read = self._private_repositories[source]
        where = "is read in this call" if read is None else f"was read in {step(self._state, read)}"
        detail = f"{quoted(source) or 'A repository'} {where}, and is not known to be public."
        if source != repositories.UNKNOWN:
            detail += IF_PUBLIC
        return Objection(
            topic, reason, detail, None if read is None else cite(self._state, read, source)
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
                reason = "Some of this script was not read, so it may destroy work."
                yield Objection("unread", reason, is_left_to_shell=self._is_judged)
        if facts.effect == "destroy" or script_destroys:
            targets = values_at_each(request.payload, facts.targets)
            if not (facts.named_target_is_enough and targets and all(map(self._is_named, targets))):
                yield Objection(
                    "destroy",
                    f"{request.tool} destroys something.",
                    setting="destroy",
                    is_left_to_shell=self._is_judged and facts.effect != "destroy",
                )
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
