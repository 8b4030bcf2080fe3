"""The policy contract: one pure function folds history into state, another judges a request."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from backburn.core import network, tally
from backburn.core.annotation import Annotation, CallEffect
from backburn.core.catalogue import UNKNOWN, Catalogue, Sandbox, Tool, Tuning
from backburn.core.jsons import Json
from backburn.core.places import Place
from backburn.core.settings import Settings
from backburn.core.verdicts import Judgement, Verdict

Kind = Literal["prompt", "call", "result", "usage", "proposal"]
State = Any
"""Plain JSON: dicts with string keys, lists, strings, numbers, booleans and None."""


class Fingerprint:
    """The deployment's keyed digest, for telling whether a text is what a marker stands for."""

    def __init__(self, digest: Callable[[bytes], str] | None = None) -> None:
        self._digest = digest

    def __call__(self, data: bytes) -> str:
        if self._digest is None:
            raise LookupError("only built-in policies can take fingerprints")
        return self._digest(data)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Fingerprint, ()  # the key stays in the server's process


def _no_annotator(request: "Request") -> Annotation:
    raise LookupError("give this request an `annotate`: backburn.analysis.annotation.annotate")


def _annotation_of(original: "Request", _: "Request") -> Annotation:
    """Unlike a lambda, this can be sent to a third-party policy's process."""
    return original.annotation


class Context(Struct, frozen=True):
    """What a policy set adds to every request."""

    catalogue: Catalogue
    fingerprint: Fingerprint
    protected: tuple[str, ...] = ()
    annotate: Callable[["Request"], Annotation] = _no_annotator
    is_network_judged: bool = False
    are_commands_judged: bool = False
    allowed_effects: frozenset[CallEffect] = frozenset()
    allowed_commands: frozenset[str] = frozenset()


class Label(Struct, frozen=True, gc=False):
    """A mark on something in a shared store, and the write that left it."""

    name: str
    decision: str
    session: str


class Request(Struct, frozen=True, dict=True):
    """A prompt, a tool call, a tool result or a report of usage, with credentials already masked."""

    id: str
    """The id of the decision on this request, for citing it later."""
    kind: Kind
    payload: Json
    """A prompt's text, a call's arguments, or a result."""
    at: datetime
    agent: str
    session: str
    user: str | None = None
    tool: str = ""
    step: int = 0
    """Calls are numbered from 1 across the session tree, and a result shares its call's number."""
    from_user: bool = False
    """A person wrote this prompt, in the root session."""
    is_error: bool = False
    ungoverned: bool = False
    """This result had no allowed call before it."""
    facts: Tool = field(default_factory=lambda: UNKNOWN)
    """What the catalogue says of the tool."""
    own_domains: tuple[str, ...] = ()
    fingerprint: Fingerprint = Fingerprint()
    workspace: str = ""
    """The folder that the agent works in, if its runtime says."""
    protected: tuple[str, ...] = ()
    """The server's own data folder and URL, and any settings that the call's runtime names."""
    store_items: tuple[str, ...] = ()
    inherited: tuple[Label, ...] = ()
    """What other sessions left on the part of a shared store that this reads."""
    cwd: str = ""
    """The folder that this call starts in, if its runtime says. The model may have chosen it."""
    shared: tuple[str, list[Json]] | None = None
    """While a policy that `shares` judges: its name, and the tallies that it asked for."""
    annotate: Callable[["Request"], Annotation] = _no_annotator
    confined: bool = False
    """It came from inside `backburn run`, where every request to the network is a call too."""
    is_network_judged: bool = False
    """An enforced policy judges where those requests go, so others need not guess from a command."""
    sandbox: Sandbox = Sandbox()
    """If it is confined, what the policy file lets in."""
    masked: Sequence[tuple[str, int, str]] = ()
    """If confined, each masked value's fingerprint, its length, and its fingerprint in lower case."""
    are_commands_judged: bool = False
    """An enforced policy has a setting for each effect of a command, so others need not ask too."""
    allowed_effects: frozenset[CallEffect] = frozenset()
    """Those that every such policy is set to allow."""
    allowed_commands: frozenset[str] = frozenset()
    """Likewise, the commands that every such policy allows by name."""
    tuning: Tuning = Tuning()
    checkouts: Sequence[Json] = ()
    """What its runtime says of the Git repositories that it may push from, as `Checkout` describes."""
    known: frozenset[Place] = frozenset()
    """Empty at first. If an ask names places that are known, its policy judges again with those."""

    @property
    def is_network(self) -> bool:
        """Whether it is a confined program's request or connection, and not a call that a model made."""
        return self.confined and self.kind == "call" and self.tool in network.TOOLS

    @cached_property
    def annotation(self) -> Annotation:
        """Worked out when first read. A copy, such as one with a rewritten payload, has its own."""
        return self.annotate(self)

    def with_counts(self, policy: str, tallies: list[Json]) -> "Request":
        """A copy for a policy that `shares`, with the same annotation."""
        return replace(self, shared=(policy, tallies), annotate=partial(_annotation_of, self))

    def with_known(self, places: frozenset[Place]) -> "Request":
        """A copy for a policy that has asked about these places, with the same annotation."""
        return replace(self, known=places, annotate=partial(_annotation_of, self))

    def shared_total(self, key: str, window: timedelta) -> int:
        assert self.shared
        policy, tallies = self.shared
        return sum([tally.total(each, f"{policy}/{key}", self.at, window) for each in tallies])


class Step(Struct, frozen=True):
    """A request and what was decided."""

    request: Request
    """After any rewrites."""
    verdict: Verdict
    original: Json
    """The payload before any rewrites."""
    again: bool = False
    """An earlier step held this same request for approval."""

    @property
    def as_sent(self) -> Request:
        return (
            self.request
            if self.original is self.request.payload
            else replace(self.request, payload=self.original)
        )

    @property
    def ran(self) -> bool:
        """True exactly once for each time that a tool was let run, or ran without leave."""
        if self.request.kind == "call":
            return self.verdict == "allow"
        return self.request.ungoverned and not self.again


class Counting(Struct, frozen=True):
    """The counts that a policy keeps beyond the session."""

    scope: Literal["user", "agent"]
    window: timedelta
    units: dict[str, str]
    """What each count is of, in words, by its key."""
    tools: tuple[str, ...] = ()
    """Those whose calls are counted, if the count is of calls."""


class Policy(Settings):
    """Subclass this. Its fields are the parameters, and its docstring describes it in the registry.

    No method may read a clock, do I/O or keep anything outside the state that it is given.
    """

    version: ClassVar[str] = "1"
    """Change this whenever the code's behaviour changes, so that states are folded again."""
    judges_network: ClassVar[bool] = False
    """It decides where a confined program's requests may go. See `Request.is_network_judged`."""
    judges_commands: ClassVar[bool] = False
    """It decides what a shell command may do. See `Request.are_commands_judged`."""

    def allowed_effects(self) -> frozenset[CallEffect]:
        """If it `judges_commands`, the effects that it is set to allow."""
        return frozenset()

    def allowed_commands(self) -> frozenset[str]:
        """If it `judges_commands`, those that it allows by name, such as `docker volume rm *`."""
        return frozenset()

    def start(self) -> State:
        """The state of a session in which nothing has happened."""
        return {}

    def fold(self, state: State, step: Step) -> State:
        """The state after a step. It may change `state` in place and return it."""
        return state

    def judge(self, state: State, request: Request) -> Judgement:
        """Judge a request, leaving `state` as it is."""
        raise NotImplementedError

    def rewrite(self, state: State, request: Request) -> Json:
        """A new payload for every policy to judge in place of `request.payload`."""
        return request.payload

    def carry(self, state: State) -> Json:
        """What to keep when the session is erased: no content, and nothing looser than `state`.

        None if that cannot be done. It is asked only of built-in policies.
        """
        return None

    def resume(self, carried: Json) -> State:
        """The state after an erasure, from what `carry` gave, perhaps in an earlier release."""
        return self.start() | carried

    @property
    def has_state(self) -> bool:
        return type(self).fold is not Policy.fold

    @property
    def rewrites(self) -> bool:
        """Whether `rewrite` is to be called. An agent cannot propose a policy that rewrites."""
        return type(self).rewrite is not Policy.rewrite

    @property
    def counting(self) -> Counting | None:
        """Set if it keeps counts beyond the session. Only built-in policies can."""
        return None

    def shares(self, request: Request) -> Literal["user", "agent"] | None:
        """Whose counts this request needs."""
        return None

    @property
    def may_ask(self) -> bool:
        """False if it never asks, so that `approval` settings would mean nothing."""
        return True

    def tool_names(self) -> list[str]:
        """The tools that it names, so that the dashboard can say which never match."""
        return []

    def mistakes(self) -> list[str]:
        """Ways in which these parameters can never guard what they say. A new file is refused for one."""
        return []

    def doubts(self) -> list[str]:
        """Ways in which these parameters, though valid, are probably not what was meant."""
        return []

    def show(self, state: State) -> Json:
        """The state as reviewers see it."""
        return state

    def show_at(self, state: State, request: Request) -> Json:
        """The state as it bears on one request, where that differs. Only for built-in policies."""
        return self.show(state)
