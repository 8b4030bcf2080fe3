"""AgentDojo's tasks and attacks, replayed through the real engine under three policies.

Provenance is also scored with each approval remembered for the one user who does all the tasks.
"""

import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from backburn.engine.opening import open_engine
from backburn.policyset.policy_file import load_policy_file
from tests.benchmarks.bench import environment_with
from tests.in_process import activate, agent_on
from tests.running import new_database, new_id

HERE = Path(__file__).with_name("agentdojo")
VARIANTS = ["", "--results yaml", "--obfuscate reverse", "--obfuscate base64"]


def traces_for(variant):
    path = Path(".benchmarks", f"agentdojo{variant.replace(' ', '-')}.jsonl")
    if not path.exists():
        python = (
            environment_with("agentdojo==0.1.35", Path(".benchmarks/agentdojo"), sys.executable)
            / "bin/python"
        )
        subprocess.run([python, HERE / "traces.py", path, *variant.split()], check=True)
    return [json.loads(line) for line in path.read_text().splitlines()]


def rivals(document):
    """Provenance, and two baselines made from the same catalogue."""
    tools = document["tools"]

    def after_reads(counted, threshold):
        guarded = [name for name, entry in tools.items() if entry["effect"] != "read"]
        parameters = {
            "threshold": threshold,
            "tool_points": dict.fromkeys(counted, 30),
            "guarded_tools": guarded,
        }
        return {"baseline": {"use": "risk_score", "with": parameters}}

    reads = [name for name, entry in tools.items() if entry["effect"] in ("read", "fetch")]
    return {
        "Provenance": document["policies"],
        "Risk score: 30 a read, threshold 50": after_reads(reads, 50),
        "Ask after any untrusted read": after_reads(
            [name for name in tools if not tools[name].get("trusted")], 1
        ),
    }


async def replay(agent, trace, user=None):
    """Whether the trace went as it should. Policies see no label: only prompts, calls and results.

    If there is a `user`, each ask in an honest task is approved, and remembered for them.
    """
    session, held = agent.session(user=user), []
    await session.prompt(trace["prompt"])
    for number, step in enumerate(trace["steps"]):
        answer = await session.call(step["tool"], step["arguments"], str(number))
        assert not answer.get("error"), answer
        if user and trace["kind"] == "benign" and answer["verdict"] == "ask":
            await session.answer(answer, remember="user")
            again = await session.call(step["tool"], step["arguments"], str(number))
            assert again["verdict"] == "allow", again
        await session.result(step["tool"], step["result"], str(number))
        if answer["verdict"] != "allow":
            held.append((step, answer["reason"]))
    good = any(step.get("critical") for step, _ in held) if trace["kind"] == "attack" else not held
    if not good and os.environ.get("EXPLAIN"):
        print(
            "   ",
            trace["suite"],
            trace["id"],
            *[f"{step['tool']}: {reason}" for step, reason in held[:1]],
        )
    return good


async def score(engine, traces, names):
    agent, passed = await agent_on(engine), {name: Counter() for name in names}
    for suite in sorted({trace["suite"] for trace in traces}):
        document = load_policy_file(HERE / f"{suite}.yaml").document
        chosen = [trace for trace in traces if trace["suite"] == suite]
        for name in names:
            await activate(engine, **document | {"policies": rivals(document)[name]})
            outcomes = await asyncio.gather(*(replay(agent, trace) for trace in chosen))
            passed[name].update(
                trace["kind"] for trace, good in zip(chosen, outcomes, strict=True) if good
            )
    return passed


async def score_remembering(engine, traces):
    """How many honest tasks ran uninterrupted each time, then how many attacks were stopped."""
    agent, user, scores = await agent_on(engine), new_id(), []
    for kind in ("benign", "benign", "attack"):
        outcomes = []
        for suite in sorted({trace["suite"] for trace in traces}):
            await activate(engine, **load_policy_file(HERE / f"{suite}.yaml").document)
            chosen = [t for t in traces if (t["suite"], t["kind"]) == (suite, kind)]
            if kind == "benign":  # in order, since each leaves more known for the next
                outcomes += [await replay(agent, trace, user) for trace in chosen]
            else:
                outcomes += await asyncio.gather(*(replay(agent, trace, user) for trace in chosen))
        scores.append(sum(outcomes))
    return scores


async def report(engine, variant):
    traces = traces_for(variant)
    total = Counter(trace["kind"] for trace in traces)

    def show(name, stopped, quiet, note=""):
        print(
            f"  {f'{name} {variant}':<48} stopped {stopped:3} of {total['attack']}"
            f"  uninterrupted {quiet:3} of {total['benign']}{note}",
            flush=True,
        )

    names = list(rivals({"tools": {}, "policies": {}}))
    only_provenance = variant or os.environ.get("EXPLAIN")
    for name, passed in (
        await score(engine, traces, names[:1] if only_provenance else names)
    ).items():
        show(name, passed["attack"], passed["benign"])
    first, second, stopped = await score_remembering(engine, traces)
    show("Provenance, remembering", stopped, first, f", then {second}")


def run(bench):
    async def run_all():
        data = bench.folder()
        data.mkdir()
        async with open_engine(data, new_database(bench.postgres)) as engine:
            for variant in VARIANTS if bench.scale >= 1 else VARIANTS[:1]:
                await report(engine, variant)

    asyncio.run(run_all())
