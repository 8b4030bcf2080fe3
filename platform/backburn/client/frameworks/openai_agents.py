"""The OpenAI Agents SDK: `agent = guard(agent, session)`."""

import copy
import inspect
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    AgentHooks,
    GuardrailFunctionOutput,
    Handoff,
    InputGuardrail,
    RunConfig,
    RunContextWrapper,
    Tool,
)
from agents.tool_context import ToolContext
from agents.usage import _span_usage_scopes

from backburn.client.frameworks import openai_model
from backburn.client.frameworks.model_input import ModelInput
from backburn.client.frameworks.openai_tools import guarded_tool
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.sdk import Author, Session


def guard(agent: Agent[Any], session: Guard, *, author: Author = "model") -> Agent[Any]:
    """A copy of the agent, and of those it hands off to. Given a client, the session is `group_id`."""
    return _guarded(agent, _Runs(session, author), {})


@dataclass
class _Run:
    session: Session | None = None
    prompt: Any = None


@dataclass
class _Runs:
    """What the agents of one `guard` know about their runs. The framework's hooks each see a part."""

    guard: Guard
    author: Author
    _runs: WeakKeyDictionary[Any, _Run] = field(default_factory=WeakKeyDictionary, compare=False)

    def of(self, context: RunContextWrapper[Any]) -> _Run:
        return self._runs.setdefault(context, _Run())

    def session(self, context: RunContextWrapper[Any]) -> Session:
        return self.of(context).session or session_for(self.guard, None, "group_id")

    async def note_prompt(self, context: Any, _: Any, given: Any) -> GuardrailFunctionOutput:
        """An input guardrail, which is told the prompt but not the run's group."""
        if not self.of(context).session:  # else this is a hand-off
            self.of(context).prompt = given
        return GuardrailFunctionOutput(None, tripwire_triggered=False)

    async def begin_turn(self, context: RunContextWrapper[Any]) -> None:
        if not (config := _run_config()):  # tools are also listed outside a run
            return
        run = self.of(context)
        run.session = session_for(self.guard, config.group_id, "group_id")
        if run.prompt:
            parts, run.prompt = openai_model.prompt_parts(run.prompt), None
            is_delegated = isinstance(context, ToolContext) or _is_within_another_run()
            author = "model" if is_delegated or context.usage.requests else self.author
            await run.session.arun(ModelInput(run.session).fixed_prompt(parts, author))


def _is_within_another_run() -> bool:
    """Each run, guarded or not, adds one scope, which the tools that it calls inherit."""
    return len(_span_usage_scopes.get()) > 1


def _run_config() -> RunConfig | None:
    """The settings of the run that is calling. The framework passes them to tools and nothing else."""
    frame = inspect.currentframe()
    while frame:
        is_runners = frame.f_globals.get("__name__", "").startswith("agents.run_internal.")
        if is_runners and isinstance(config := frame.f_locals.get("run_config"), RunConfig):
            return config
        frame = frame.f_back
    return None


class _Hooks(AgentHooks[Any]):
    """Checks each request to the model and each answer, and calls the agent's own hooks."""

    def __init__(self, runs: _Runs, own: Any) -> None:
        self.runs, self._own = runs, own or AgentHooks()
        for name in ("on_start", "on_end", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: Any, input_items: Any
    ) -> None:
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        session = self.runs.session(context)
        await session.arun(openai_model.check_input(ModelInput(session), input_items))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        session = self.runs.session(context)
        handoffs = {Handoff.default_tool_name(each) for each in agent.handoffs}
        await session.arun(
            openai_model.check_output(ModelInput(session), response.output, handoffs)
        )
        await self._own.on_llm_end(context, agent, response)


class _GuardedAgent(Agent[Any]):
    """Mixed into an agent's class, so that clones and tools that arrive later are guarded too."""

    backburn_runs: ClassVar[tuple[_Runs, ...]]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "hooks":
            while isinstance(value, _Hooks):
                value = value._own
            for runs in self.backburn_runs:
                value = _Hooks(runs, value)
        super().__setattr__(name, value)

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        _refuse_unguarded_agents(self)
        for runs in self.backburn_runs:
            await runs.begin_turn(run_context)
        tools = await super().get_all_tools(run_context)
        for runs in self.backburn_runs:
            tools = [guarded_tool(tool, runs.guard) for tool in tools]
        return tools


def _guarded(agent: Agent[Any], runs: _Runs, done: dict[int, Agent[Any]]) -> Agent[Any]:
    earlier = agent.backburn_runs if isinstance(agent, _GuardedAgent) else ()
    if id(agent) not in done:
        clone = done[id(agent)] = agent.clone(
            tools=[guarded_tool(tool, runs.guard) for tool in agent.tools],
            mcp_servers=copy.copy(agent.mcp_servers),
        )
        # Guarding twice with one session would count each step twice.
        others = [each for each in earlier if each.guard is not runs.guard]
        bases = (type(agent),) if earlier else (_GuardedAgent, type(agent))
        clone.__class__ = type(type(agent).__name__, bases, {"backburn_runs": (*others, runs)})
        clone.hooks = agent.hooks
        clone.input_guardrails = [
            InputGuardrail(runs.note_prompt, name="backburn", run_in_parallel=False),
            *agent.input_guardrails,
        ]
        clone.handoffs = [
            _guarded(each, runs, done) if isinstance(each, Agent) else each
            for each in agent.handoffs
        ]
        _refuse_unguarded_agents(clone)
    return done[id(agent)]


def _refuse_unguarded_agents(agent: Agent[Any]) -> None:
    for tool in agent.tools:
        inner = getattr(tool, "_agent_instance", None)  # set by `as_tool`
        if inner and not isinstance(inner, _GuardedAgent):
            raise TypeError(f"{inner.name} would run unguarded. Guard it before `as_tool`.")
    for each in agent.handoffs:
        if not isinstance(each, Agent):
            raise TypeError("Handoff would run unguarded. Use plain agents as handoffs.")
        if not isinstance(each, _GuardedAgent):
            raise TypeError(f"{each.name} would run unguarded. Guard it before adding the handoff.")
    for capability in getattr(agent, "capabilities", ()):
        if capability.type == "memory" and capability.generate:
            raise TypeError(
                "The agents that write a sandbox's memory would run unguarded. "
                "Use `Memory(generate=None)`."
            )
