"""The bodies that agents send."""

from typing import Annotated, ClassVar, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from backburn.core import jsons, limits
from backburn.core.checkouts import Checkout
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.policy import Kind
from backburn.core.settings import POLICY_NAME

T = TypeVar("T")
Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
DecisionId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}-[1-9][0-9]{0,17}$")]
Cwd = Annotated[
    str,
    Meta(
        max_length=4096,
        description="The current folder. A session's first is its workspace, unless a call names one.",
    ),
]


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
    confined: Annotated[
        bool, Meta(description="It comes from inside `backburn run`. Only the launcher says so.")
    ] = False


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
    during: Annotated[
        DecisionId | None,
        Meta(description="The decision on the command that made this call, in the same tree."),
    ] = None
    checkouts: Annotated[
        tuple[Checkout, ...],
        Meta(
            max_length=8, description="For a command that may push: the state of its repositories."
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
