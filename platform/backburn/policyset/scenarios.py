"""Scenarios: steps and the verdicts that they should get, run with no server or database."""

import hashlib
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import Field, model_validator

from backburn.analysis.intake import admit
from backburn.core import jsons
from backburn.core.bodies import Body, CallBody, PromptBody, ResultBody, UsageBody, parse_body
from backburn.core.checkouts import Checkout
from backburn.core.errors import Invalid, Refusal
from backburn.core.events import Scope
from backburn.core.jsons import Json
from backburn.core.outcomes import reasons
from backburn.core.places import Place, PlaceKind
from backburn.core.records import Entry, released
from backburn.core.settings import AnyCase, Duration, Settings
from backburn.core.verdicts import Verdict
from backburn.files.problems import problems_with
from backburn.files.text_files import read_text
from backburn.files.yaml_files import YamlFile, without_empty
from backburn.policyset.isolation import Workers
from backburn.policyset.policy_file import PolicyFile, checked_policy_file, load_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner

_ACTIONS = ("prompt", "call", "result_of", "usage", "wait")
_LONGEST_FILE = 32 * 2**20
_LONGEST_SCENARIO = timedelta(days=365_000)

# Pydantic refuses a lone surrogate in text that has a constraint. The server refuses one too.
Name = Annotated[str, Field(min_length=1)]


class KnownPlace(Settings):
    kind: PlaceKind
    name: Name
    """As a card spells it."""


class ScenarioStep(Settings):
    prompt: str | None = None
    author: Literal["person", "model"] = "person"
    call: str | None = None
    """A tool's name. With `result` too, the call's result follows it, if the call is allowed."""
    arguments: dict[str, Json] = {}
    cwd: str = ""
    """The folder that the call starts in, if it is not the workspace."""
    protected: list[str] = []
    """More settings that could switch the hook off, as the call's runtime names them."""
    checkouts: list[dict[str, Json]] = []
    """The state of the call's Git repositories, as a hook reports it."""
    result_of: str | None = None
    result: Json = None
    is_error: bool = False
    usage: dict[str, Json] | None = None
    wait: Duration | None = None
    session: Name = "main"
    """Steps with different names here are in unrelated sessions."""
    user: Name | None = None
    """For the first step of a session, its user. By default, the scenario's."""
    expect: Annotated[Verdict, AnyCase] = "allow"
    reason: str = ""
    """Words that the reason must hold."""
    released: Json = None
    """What a rewrite must make of the payload."""
    confined: bool | None = None
    """Whether it comes from inside `backburn run`. By default, as the scenario says."""
    approve: bool = False
    """A person approves the ask, so the request goes ahead."""
    remember: Annotated[Scope, AnyCase] | None = None
    """They approve it, and remember its places for the `session`, the `user` or `everyone`."""
    known: list[KnownPlace] = []
    """Places that count as known destinations for this step alone."""

    @property
    def is_approved(self) -> bool:
        return self.approve or self.remember is not None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(getattr(self, name) is not None for name in _ACTIONS) != 1:
            raise ValueError(f"a step needs exactly one of: {', '.join(_ACTIONS)}")
        if self.remember and self.expect != "ask":
            raise ValueError("only an ask can be remembered, so add `expect: ask`")
        if self.remember and "approve" in self.model_fields_set and not self.approve:
            raise ValueError("only an approval can be remembered, so take out `approve: false`")
        return self


class Scenario(Settings):
    name: str
    agent: Name = "agent"
    user: Name | None = None
    workspace: str = ""
    confined: bool = False
    """Its steps come from inside `backburn run`."""
    steps: list[ScenarioStep] = Field(min_length=1)

    @model_validator(mode="after")
    def _stays_in_the_calendar(self) -> Self:
        if sum((step.wait for step in self.steps if step.wait), timedelta()) > _LONGEST_SCENARIO:
            raise ValueError("its waits add up to more than 1,000 years")
        return self


class ScenarioFile(Settings):
    policy: str | dict[str, Json] | None = None
    """A policy file's path, from this file's folder, or its contents."""
    scenarios: list[Scenario] = Field(min_length=1)


@dataclass(frozen=True)
class ScenarioResult:
    name: str
    failure: str | None


async def run_scenarios(path: Path, policies: PolicyFile | None = None) -> list[ScenarioResult]:
    """`path` may also be a policy file, NAME.yaml, that has NAME.test.yaml beside it."""
    file = YamlFile(read_text(path, _LONGEST_FILE), str(path))
    if (
        isinstance(file.value, dict)
        and "scenarios" not in file.value
        and file.value.keys() & {"policies", "extends", "tools"}
    ):
        beside = path.with_suffix(".test" + path.suffix)
        if not beside.exists():
            raise Invalid(f"{path} is a policy file. Put its scenarios in {beside}.")
        return await run_scenarios(beside, policies or load_policy_file(path))
    value = without_empty(file.value, "scenarios.*.steps.*.arguments")
    if problems := problems_with(ScenarioFile, value):
        raise file.error(problems)
    written = ScenarioFile.model_validate(value)
    if policies is None and isinstance(written.policy, dict):
        policies = checked_policy_file(file, "", ("policy",))
    elif policies is None:
        policies = load_policy_file(
            path.parent / str(written.policy or path.name.replace(".test.", "."))
        )
    policy_set, workers, results = PolicySet(policies.document), Workers(), []
    try:
        for number, scenario in enumerate(written.scenarios):
            play, failure = Play(scenario, policy_set, workers), None
            for index, step in enumerate(scenario.steps):
                if problem := await play.take(step):
                    failure = str(file.error([(("scenarios", number, "steps", index), problem)]))
                    break
            results.append(ScenarioResult(scenario.name, failure))
    finally:
        workers.close()
    return results


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Play:
    """One scenario, a step at a time. Each is sent to the decider as its agent would send it."""

    def __init__(self, scenario: Scenario, policies: PolicySet, workers: Workers) -> None:
        self._scenario, self._now = scenario, datetime(2000, 1, 1, tzinfo=UTC)
        self._rehearsal = Rehearsal(policies, lambda: PolicyRunner(workers, _digest))
        self._users: dict[str, str | None] = {}
        self._ids = map(str, count(1))
        self._running: dict[tuple[str, str], deque[str]] = defaultdict(deque)
        """By session and tool, the ids of the allowed calls that have had no result."""

    async def take(self, step: ScenarioStep) -> str | None:
        """What went wrong, if anything."""
        if step.wait:
            self._now += step.wait
            return None
        try:
            body = self._body(step)
            submission, _ = admit(body, self._scenario.agent, _digest)
        except Refusal as refusal:
            return str(refusal)
        # The scenario gives the workspace, or none: a step's `cwd` never becomes it.
        submission.content["workspace"] = self._scenario.workspace
        known = frozenset(Place(each.kind, each.name) for each in step.known)
        entry = await self._rehearsal.submit(submission, self._now, known)
        if problem := _mismatch(step, entry):
            return problem
        while step.is_approved and (ahead := entry.decision.behind):
            await self._rehearsal.pass_over(entry.record.stream, ahead, self._now)
            entry = await self._rehearsal.submit(submission, self._now, known)
        if step.is_approved and entry.decision.verdict == "ask":
            await self._rehearsal.approve(entry, self._now, step.remember)
            entry = await self._rehearsal.submit(submission, self._now, known)
            if entry.decision.verdict != "allow":
                return f"approved, it got {entry.decision.verdict}. {entry.decision.reason}"
        if not (isinstance(body, CallBody) and entry.decision.verdict == "allow"):
            return None
        self._running[step.session, body.tool].append(body.call_id)
        if "result" not in step.model_fields_set:
            return None
        given = step.model_dump(include={"result", "is_error", "session", "user", "confined"})
        return await self.take(ScenarioStep(result_of=body.tool, **given))

    def _body(self, step: ScenarioStep) -> Body:
        session, id = step.session, next(self._ids)
        user = self._users.setdefault(session, step.user or self._scenario.user)
        if step.user not in (None, user):
            raise Invalid(
                f"the session {session!r} began with another user; give this step its own."
            )
        names: dict[str, Any] = {"session": session, "user": user}
        names["confined"] = self._scenario.confined if step.confined is None else step.confined
        if step.prompt is not None:
            return PromptBody(text=step.prompt, author=step.author, cwd=step.cwd, **names)
        if step.usage is not None:
            return parse_body(jsons.dumps(step.usage | names), UsageBody)
        if step.call is not None:
            return CallBody(
                call_id=id,
                tool=step.call,
                arguments=step.arguments,
                cwd=step.cwd,
                protected=tuple(step.protected),
                checkouts=_checkouts(step.checkouts),
                **names,
            )
        tool = step.result_of or ""
        if running := self._running[session, tool]:
            id = running.popleft()
        return ResultBody(
            call_id=id, tool=tool, result=step.result, is_error=step.is_error, **names
        )


def _checkouts(written: list[dict[str, Json]]) -> tuple[Checkout, ...]:
    try:
        return msgspec.convert(written, tuple[Checkout, ...])
    except msgspec.ValidationError as error:
        raise Invalid(f"checkouts: {error}") from None


def _mismatch(step: ScenarioStep, entry: Entry) -> str | None:
    """How a decision differs from what its step expects."""
    verdict, content = entry.decision.verdict, entry.content or {}
    deciding = [
        ruling for ruling in entry.decision.policies if ruling.verdict == verdict != "allow"
    ]
    details = content.get("details", {})
    words = [details[ruling.name]["detail"] for ruling in deciding if ruling.name in details]
    why = " ".join([reasons(deciding), *words]).strip()
    if verdict != step.expect or step.reason not in why:
        wanted = f"{step.expect} with {step.reason!r}" if step.reason else step.expect
        return f"expected {wanted}, got {verdict}. {why}".strip()
    if "released" in step.model_fields_set and released(content) != step.released:
        return f"expected {step.released!r} to be released, got {released(content)!r}."
    return None
