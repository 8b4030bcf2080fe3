"""The bodies that agents send, and how one becomes a submission to decide on."""

import os
import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from backburn.analysis.credentials import may_hold_credentials
from backburn.analysis.masking import Masker
from backburn.core import jsons, limits
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.ledger import request_key
from backburn.core.membership import SessionRef, ancestor_id
from backburn.core.policy import Kind
from backburn.core.records import session_id
from backburn.core.submissions import Submission
from backburn.deploy.keys import Keys
from backburn.policyset.policy_set import POLICY_NAME

T = TypeVar("T")
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
Cwd = Annotated[
    str,
    Meta(
        max_length=4096,
        description="The current folder. A session's first is its workspace, unless a call names one.",
    ),
]

_NOT_IN_NAMES = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Body(Struct, kw_only=True, forbid_unknown_fields=True):
    kind: ClassVar[Kind]
    session: Annotated[
        Name, Meta(description="Your own id for the session. The first event opens it.")
    ]
    parent: Annotated[
        Name | None,
        Meta(description="The session that spawned or forked this one, or a hand-off ticket."),
    ] = None
    ancestors: Annotated[
        tuple[Name, ...],
        Meta(
            max_length=limits.ANCESTORS,
            description="The parent's parent, and so on up, in case they are not open yet.",
        ),
    ] = ()
    user: Annotated[Name | None, Meta(description="For whom the agent acts.")] = None
    wait: Annotated[
        float, Meta(ge=0, le=limits.WAIT_SECONDS, description="Seconds to hold an ask.")
    ] = 0


class PromptBody(Body, kw_only=True):
    """A prompt, before the model sees it."""

    kind = "prompt"
    text: str
    author: Literal["person", "model"] = "model"
    prompt_id: Name | None = None
    cwd: Cwd = ""


class CallBody(Body, kw_only=True):
    """A tool call, before it runs."""

    kind = "call"
    call_id: Name
    tool: Name
    arguments: dict[str, Json] = {}
    workspace: Annotated[
        str, Meta(max_length=4096, description="The folder that the agent works in.")
    ] = ""
    cwd: Cwd = ""
    protected: Annotated[
        tuple[Annotated[str, Meta(min_length=2, max_length=4096)], ...],
        Meta(
            max_length=16, description="Full paths of more settings that could switch a hook off."
        ),
    ] = ()


class ResultBody(Body, kw_only=True):
    """A tool's result or error, before the model sees it."""

    kind = "result"
    call_id: Name
    tool: Name
    result: Json
    is_error: bool = False


class UsageBody(Body, kw_only=True):
    """What a model call cost, for budgets."""

    kind = "usage"
    usage_id: Name | None = None
    model: Name | None = None
    cost: Annotated[float, Meta(ge=0, le=10**9)] = 0
    input_tokens: Annotated[int, Meta(ge=0, le=10**11)] = 0
    output_tokens: Annotated[int, Meta(ge=0, le=10**11)] = 0


class ProposalBody(Body, kw_only=True):
    """A policy to add to this session, if a person approves."""

    kind = "proposal"
    name: Annotated[str, Meta(pattern=POLICY_NAME)]
    use: Name
    parameters: dict[str, Json] = field(default={}, name="with")
    proposal_id: Name | None = None


def parse_body(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.convert(jsons.parse(data), shape)
    except msgspec.ValidationError as error:
        raise Invalid(f"{str(error)[:300]}.") from None
    except UnicodeEncodeError:
        raise Invalid("A field's name or choice holds a lone surrogate.") from None


def admit(body: Body, agent: str, keys: Keys) -> tuple[SessionRef, Submission, Masker]:
    """Nothing after this sees a credential, except the masker that gives them back to the agent."""
    tool, workspace, cwd, by_person, is_error = "", "", "", False, False
    protected: Sequence[str] = ()
    request_id: str | None
    payload: Json
    match body:
        case CallBody():
            request_id, tool, payload = body.call_id, body.tool, body.arguments
            workspace, cwd, protected = body.workspace, body.cwd, body.protected
        case ResultBody():
            request_id, tool, payload, is_error = (
                body.call_id,
                body.tool,
                body.result,
                body.is_error,
            )
        case PromptBody():
            request_id, payload = body.prompt_id or os.urandom(12).hex(), body.text
            by_person, cwd = body.author == "person", body.cwd
        case UsageBody():
            request_id = body.usage_id or os.urandom(12).hex()
            payload = {
                name: getattr(body, name)
                for name in ("model", "cost", "input_tokens", "output_tokens")
            }
        case ProposalBody():
            request_id = body.proposal_id
            payload = {"name": body.name, "use": body.use, "with": body.parameters}
    family = [body.session, body.parent, *body.ancestors] if body.parent else [body.session]
    names: list[Any] = [body.user, request_id, tool, *family]
    all_names = " ".join(filter(None, names))
    if not all_names.isprintable() and (stray := _NOT_IN_NAMES.search(all_names)):
        raise Invalid(
            f"An id or a name holds U+{ord(stray[0]):04X}, a control character or lone surrogate."
        )
    if len(set(family)) < len(family) if body.parent else body.ancestors:
        raise Invalid("A session cannot be its own ancestor, and `ancestors` needs a `parent`.")
    session = session_id(agent, body.session)
    described = [session, body.kind, tool, by_person, is_error, workspace, payload]
    if protected:
        described += [cwd, list(protected)]
    elif cwd:
        described.append(cwd)
    raw = jsons.canonical(described)
    identity = keys.digest(raw)
    masker = Masker(keys.digest, may_be_run=body.kind == "call")
    if may_hold_credentials(b"%b %b" % (raw, all_names.encode())):  # one search, for most requests
        names = masker.mask(names, all_names.encode())
        payload = masker.mask(payload, raw)
        workspace, cwd, protected = masker.mask([workspace, cwd, list(protected)], raw)
    user, request_id, tool, name, *elders = names
    request_id = request_id or identity
    submission = Submission(
        kind=body.kind,
        agent=agent,
        session=session,
        session_name=name,
        request_id=request_id,
        key=request_key(session, body.kind, request_id),
        identity=identity,
        payload=payload,
        tool=tool,
        by_person=by_person,
        is_error=is_error,
        workspace=workspace,
        cwd=cwd,
        protected=tuple(protected),
        is_large=len(raw) > limits.LARGE_BYTES,
    )
    lineage = (
        tuple([(ancestor_id(agent, id, keys.digest), elders[n]) for n, id in enumerate(family[1:])])
        if elders
        else ()
    )
    return SessionRef(agent, session, name, lineage, user), submission, masker
