"""What provenance remembers of a session, as plain JSON, and how each step adds to it."""

from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn_policies.git import memory as git_memory
from backburn_policies.provenance import origins, remotes, repositories, repository_reads, steps
from backburn_policies.provenance.secret_reads import note_secrets
from backburn_policies.provenance.sightings import note_sightings


def empty() -> State:
    return {
        # Everything below points to its step by an index into this: [decision id, step, kind, tool].
        "steps": [],
        "untrusted": None,
        "confidential": None,
        # Good origins
        "prompts": [],
        "prompt_words": [],
        "named": {},
        "named_sites": {},
        "named_authorities": {},
        "named_links": {},
        "named_hosts": {},
        "dotted_words": {},
        "files": {},
        "vouched": {},
        "followable": {},
        "search_hits": {},
        # The links of confined fetches that were allowed, until their real requests come
        "fetched": {},
        # Never good, even if a tool later vouches for them
        "model_chosen": {},
        "has_written": False,
        "lost_model_chosen": False,
        # Programs have sent more than can be remembered, so any value may be one of theirs
        "is_flooded": False,
        # Only for explaining where a bad destination first appeared
        "sightings": {},
        # What must not leave
        "credentials": {},
        "credentials_by_length": {},
        "secrets": {"values": {}, "lengths": {}},
        "lost_secrets": False,
        "repositories": {},
        "public": {},
        # The steps of searches that have not returned, and that named their repositories
        "searching": {},
        # Each repository whose only read has not returned and may show that it is missing:
        # [its step, whether only gh could have written an error, whether all that it read is shown]
        "reading": {},
        # What the session has done to its checkouts, as `git.memory` keeps it
        "git": {},
        # By folder and description, the repository that Git or gh has said a remote is
        "remotes": {},
        # A command or its output has named a remote other than origin
        "has_other_remotes": False,
        # By step, what each call that has not returned may say of those
        "telling": {},
        # The steps of web searches that have not returned, and whose results can be believed
        "searching_web": {},
        # The site of each fetch that has not returned, by its step
        "fetching": {},
    }


def without_content(state: State) -> Json:
    """What outlasts an erasure. With no good origins left, it can only be stricter than before."""
    private = [read for name, read in state["repositories"].items() if name not in state["public"]]
    kept = ("steps", "untrusted", "confidential", "credentials", "has_written")
    return {key: state[key] for key in (*kept, "credentials_by_length", "has_other_remotes")} | {
        "lost_secrets": state["lost_secrets"] or bool(state["secrets"]["values"]),
        "lost_model_chosen": state["has_written"],
        "git": git_memory.without_content(state["git"]),
        "repositories": {repositories.UNKNOWN: private[0]} if private else {},
    }


def fold(state: State, step: Step, *, follow_links: bool) -> State:
    request = step.request
    if request.confined and state["untrusted"] is None:
        state["steps"].append([request.id, request.step, steps.CONFINED, request.tool])
        state["untrusted"] = len(state["steps"]) - 1
    if request.is_network:
        if step.ran:
            origins.note_network_request(state, request)
        return state
    remotes.fold(state, step)
    if step.ran:
        _read(state, request)
    if request.inherited and (step.ran or request.kind == "result"):
        _inherit(state, request)
    if request.kind == "usage":
        return state
    if request.kind == "call":
        if step.ran:
            origins.note_call(state, request, follow_links=follow_links)
            repository_reads.note_call(state, request)
        return state
    # Withholding does not always succeed, so what must not leave is noted whatever the verdict.
    if not step.again:
        note_secrets(state, request, step.original)
    if request.kind == "result":
        _result(state, step, follow_links=follow_links)
    elif not request.from_user:
        origins.note_chosen(state, request.payload)
        note_sightings(state, request)
    elif step.verdict == "allow":
        origins.note_prompt(state, request)
    return state


def _read(state: State, request: Request) -> None:
    """It counts from the moment that the call is allowed, since its result may never be reported."""
    for label in ("untrusted", "confidential"):
        if state[label] is None and label in request.annotation.own_labels:
            state[label] = steps.index_of(state, request)


def _inherit(state: State, request: Request) -> None:
    """Whatever its label, another session's model wrote it, so it is untrusted too."""
    for label in request.inherited:
        for kind in {label.name, "untrusted"}:
            if state[kind] is None:
                writer = f"session {label.session}"
                state["steps"].append([label.decision, request.step, writer, request.tool])
                state[kind] = len(state["steps"]) - 1


def _result(state: State, step: Step, *, follow_links: bool) -> None:
    request, facts = step.request, step.request.facts
    if (request.confined or not facts.trusted) and not step.again:
        note_sightings(state, request)
    if facts.across_repositories and not (step.again or request.is_error):
        repository_reads.note_found(state, request)
    if not request.ungoverned:
        repository_reads.forget_missing(state, request)
    origins.note_result(state, step, follow_links=follow_links)
