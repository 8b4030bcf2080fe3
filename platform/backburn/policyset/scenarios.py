"""Scenarios: steps and the verdicts that they should get, run with no server or database."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from backburn.analysis.masking import Masker
from backburn.core import jsons
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.outcomes import enforced, reasons
from backburn.core.policy import Kind, Request, Step
from backburn.core.records import session_id
from backburn.core.settings import AnyCase, Duration, Settings
from backburn.core.verdicts import Verdict
from backburn.files.problems import problems_with
from backburn.files.text_files import read_text
from backburn.files.yaml_files import YamlFile, without_empty
from backburn.policyset.policy_file import PolicyFile, checked_policy_file, load_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner
from backburn.policyset.workers import Workers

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
    protected: tuple[str, ...] = ()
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
class Outcome:
    name: str
    failure: str | None


async def run_scenarios(path: Path, policies: PolicyFile | None = None) -> list[Outcome]:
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
    policy_set, workers, outcomes = PolicySet(policies.document), Workers(), []
    try:
        for number, scenario in enumerate(written.scenarios):
            play, failure = Play(scenario, policy_set, workers), None
            for index, step in enumerate(scenario.steps):
                if problem := await play.take(step):
                    failure = str(file.error([(("scenarios", number, "steps", index), problem)]))
                    break
            outcomes.append(Outcome(scenario.name, failure))
    finally:
        workers.close()
    return outcomes


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass
class _Session:
    panel: PolicyRunner
    steps: int = 0
    running: list[Request] = field(default_factory=list)


class Play:
    """One scenario, a step at a time."""

    def __init__(self, scenario: Scenario, policies: PolicySet, workers: Workers) -> None:
        self._scenario = scenario
        self._rehearsal = Rehearsal(policies, lambda: PolicyRunner(workers, _digest))
        self._sessions: dict[str, _Session] = {}
        self._now, self._count = datetime(2000, 1, 1, tzinfo=UTC), 0

    async def take(self, step: ScenarioStep) -> str | None:
        """What went wrong, if anything."""
        if step.wait:
            self._now += step.wait
            return None
        if step.prompt is not None:
            return await self._decide(step, "prompt", "", step.prompt)
        if step.usage is not None:
            return await self._decide(step, "usage", "", step.usage)
        if step.call is None:
            return await self._decide(step, "result", step.result_of or "", step.result)
        problem = await self._decide(step, "call", step.call, step.arguments)
        if (
            not problem
            and "result" in step.model_fields_set
            and (step.expect == "allow" or step.approve)
        ):
            result = ScenarioStep(result_of=step.call, session=step.session, is_error=step.is_error)
            return await self._decide(result, "result", step.call, step.result)
        return problem

    def _request(
        self, step: ScenarioStep, session: _Session, kind: Kind, tool: str, payload: Json
    ) -> Request:
        scenario, context = self._scenario, session.panel.context
        call = (
            next((each for each in session.running if each.tool == tool), None)
            if kind == "result"
            else None
        )
        if call:
            session.running.remove(call)
        session.steps += bool(tool and not call)
        self._count += 1
        return context.request(
            id=f"scenario-{self._count}",
            kind=kind,
            payload=Masker(_digest, may_be_run=kind == "call").mask(
                payload, jsons.canonical(payload)
            ),
            at=self._now,
            agent=scenario.agent,
            session=session_id(scenario.agent, step.session),
            user=scenario.user,
            tool=tool,
            step=call.step if call else session.steps * bool(tool),
            from_user=kind == "prompt" and step.author == "person",
            is_error=step.is_error and kind == "result",
            ungoverned=kind == "result" and not call,
            workspace=scenario.workspace,
            cwd=step.cwd,
            protected=step.protected,
            store_items=call.store_items if call else (),
        )

    async def _decide(self, step: ScenarioStep, kind: Kind, tool: str, payload: Json) -> str | None:
        if step.session not in self._sessions:
            self._sessions[step.session] = _Session(self._rehearsal.panel(self._scenario.agent))
        session = self._sessions[step.session]
        asked = self._request(step, session, kind, tool, payload)
        request, findings = await self._rehearsal.judge(session.panel, asked)
        verdict = enforced([finding.ruling for finding in findings])
        deciding = [finding for finding in findings if finding.ruling.verdict == verdict != "allow"]
        why = " ".join(
            [reasons([f.ruling for f in deciding]), *(f.judgement.detail for f in deciding)]
        ).strip()
        if verdict != step.expect or step.reason not in why:
            wanted = step.expect + f" with {step.reason!r}" * bool(step.reason)
            return f"expected {wanted}, got {verdict}. {why}".strip()
        if "released" in step.model_fields_set and request.payload != step.released:
            return f"expected {step.released!r} to be released, got {request.payload!r}."
        outcomes: list[Verdict] = (
            [verdict, "allow"] if verdict == "ask" and step.approve else [verdict]
        )
        for again, outcome in enumerate(outcomes):
            self._rehearsal.share(request, findings, outcome, bool(again))
            await session.panel.fold_step(Step(request, outcome, asked.payload, bool(again)))
        if kind == "call" and outcomes[-1] == "allow":
            session.running.append(request)
        return None
