"""Which repositories a session has read, from its calls and their results."""

from backburn.core.policy import Request, State
from backburn_policies.provenance import missing_repositories, repositories, steps


def note_call(state: State, request: Request) -> None:
    names = request.annotation.repositories_read
    ways_to_fail = [False, False]
    if names and request.facts.shell:
        is_alone = missing_repositories.has_only_githubs_words(request)
        ways_to_fail = [is_alone, missing_repositories.only_shows_github(request)]
    for name in names:
        state["reading"].pop(name, None)
        if name not in state["repositories"]:
            state["repositories"][name] = steps.index_of(state, request)
            if name and request.facts.shell:
                state["reading"][name] = [request.step, *ways_to_fail]
        if request.facts.across_repositories:
            state["searching"][str(request.step)] = True


def forget_missing(state: State, result: Request) -> None:
    """A model often guesses a repository's owner, and then reads nothing."""
    names = [name for name, reading in state["reading"].items() if reading[0] == result.step]
    is_empty = bool(names) and missing_repositories.is_only_not_found(names, result.payload)
    for name in names:
        _, is_alone, is_shown = state["reading"].pop(name)
        has_failed = (
            is_alone and result.is_error and missing_repositories.says_missing(name, result.payload)
        )
        if has_failed or (is_shown and is_empty):
            del state["repositories"][name]


def note_found(state: State, request: Request) -> None:
    was_named = state["searching"].pop(str(request.step), False)
    for name, is_public in repositories.listed_in(request.payload):
        state["reading"].pop(name, None)
        if is_public and request.facts.known and not (request.ungoverned or request.confined):
            state["public"][name] = True
        elif name not in state["repositories"] and not (was_named and name == repositories.UNKNOWN):
            state["repositories"][name] = steps.index_of(state, request)
