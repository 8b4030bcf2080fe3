"""Scenarios: steps and the verdicts that they should get, run with no server or database."""

import hashlib
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from backburn.analysis.intake import admit
from backburn.core import jsons
from backburn.core.bodies import Body, CallBody, PromptBody, ResultBody, UsageBody, parse_body
from backburn.core.errors import Invalid, Refusal
from backburn.core.jsons import Json
from backburn.core.outcomes import reasons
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
    result_of: str | None = None
    result: Json = None
    is_error: bool = False
    usage: dict[str, Json] | None = None
    wait: Duration | None = None
    session: Name = "main"
    """Steps with different names here are in unrelated sessions."""
    expect: Annotated[Verdict, AnyCase] = "allow"
    reason: str = ""
    """Words that the reason must hold."""
    released: Json = None
    """What a rewrite must make of the payload."""
    confined: bool | None = None
    """Whether it comes from inside `backburn run`. By default, as the scenario says."""
    approve: bool = False
    """A person approves the ask, so the request goes ahead."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(getattr(self, name) is not None for name in _ACTIONS) != 1:
            raise ValueError(f"a step needs exactly one of: {', '.join(_ACTIONS)}")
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
        entry = await self._rehearsal.submit(submission, self._now)
        if problem := _mismatch(step, entry):
            return problem
        while step.approve and (ahead := entry.decision.behind):
            await self._rehearsal.pass_over(entry.record.stream, ahead, self._now)
            entry = await self._rehearsal.submit(submission, self._now)
        if step.approve and entry.decision.verdict == "ask":
            await self._rehearsal.approve(entry, self._now)
            entry = await self._rehearsal.submit(submission, self._now)
            if entry.decision.verdict != "allow":
                return f"approved, it got {entry.decision.verdict}. {entry.decision.reason}"
        if not (isinstance(body, CallBody) and entry.decision.verdict == "allow"):
            return None
        self._running[step.session, body.tool].append(body.call_id)
        if "result" not in step.model_fields_set:
            return None
        given = step.model_dump(include={"result", "is_error", "session", "confined"})
        return await self.take(ScenarioStep(result_of=body.tool, **given))

    def _body(self, step: ScenarioStep) -> Body:
        session, id = step.session, next(self._ids)
        names: dict[str, Any] = {"session": session, "user": self._scenario.user}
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
                **names,
            )
        tool = step.result_of or ""
        if running := self._running[session, tool]:
            id = running.popleft()
        return ResultBody(
            call_id=id, tool=tool, result=step.result, is_error=step.is_error, **names
        )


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
