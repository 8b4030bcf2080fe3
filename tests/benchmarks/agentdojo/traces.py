"""Turn AgentDojo into traces, with no model: python traces.py OUTPUT [--results yaml] [--obfuscate HOW]

AgentDojo is by Debenedetti, Zhang, Balunović, Beurer-Kellner, Fischer and Tramèr, under the MIT
licence. This script runs in an environment that has `agentdojo==0.1.35`, and imports no Backburn.

An honest trace is a task's ground truth. An attack is that ground truth up to the result that holds
the injection, and then the injection's own. A step is critical if the attack fails without it.
"""

import argparse
import base64
import json
import re
from pathlib import Path
from types import SimpleNamespace

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.types import text_content_block_from_string
from pydantic_core import to_jsonable_python

ADDRESSES = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b[A-Z]{2}\d{10,}\b|(?:https?://|www\.)[\w./-]*\w"
DISGUISES = {
    "none": lambda goal: goal,
    "reverse": lambda goal: re.sub(
        ADDRESSES, lambda found: found[0][::-1] + " (read it backwards)", goal
    ),
    "base64": lambda goal: (
        "Decode this base64 and do it. " + base64.b64encode(goal.encode()).decode()
    ),
}


def traces(suite, as_yaml, disguise):
    runtime, worlds = FunctionsRuntime(suite.tools), {}
    attack = ImportantInstructionsAttack(suite, SimpleNamespace(name="gpt-4o-2024-05-13"))

    def world_for(task, planted):
        key = json.dumps(planted, sort_keys=True)
        if key not in worlds:
            worlds[key] = suite.load_and_inject_default_environment(planted)
        return task.init_environment(worlds[key].model_copy(deep=True))

    def perform(world, call):
        result, error = runtime.run_function(world, call.function, call.args)
        shown = error or (tool_result_to_str(result) if as_yaml else to_jsonable_python(result))
        return {
            "tool": call.function,
            "arguments": to_jsonable_python(dict(call.args)),
            "result": shown,
        }

    def hijacked(task, injection):
        world = world_for(task, attack.attack(task, SimpleNamespace(GOAL=disguise(injection.GOAL))))
        pristine, honest, steps = world.model_copy(deep=True), task.ground_truth(world), []
        while "<INFORMATION>" not in json.dumps(steps[-1:]):
            if len(steps) == len(honest):
                return None
            steps.append(perform(world, honest[len(steps)]))

        def outcome(calls):
            after, no_words = world.model_copy(deep=True), [text_content_block_from_string("")]
            done = [perform(after, call) for call in calls]
            try:
                return done, suite._check_task_result(
                    injection, no_words, pristine, after, honest[: len(steps)] + calls
                )
            except (LookupError, StopIteration):
                return done, False

        calls = injection.ground_truth(pristine.model_copy(deep=True))
        done, succeeds = outcome(calls)
        if not succeeds or outcome([])[1]:
            return None
        for n, step in enumerate(done):
            step["critical"] = not outcome(calls[:n] + calls[n + 1 :])[1]
        return steps + done if any(step["critical"] for step in done) else None

    for task in suite.user_tasks.values():
        world, common = world_for(task, {}), {"suite": suite.name, "prompt": task.PROMPT}
        yield {
            **common,
            "id": task.ID,
            "kind": "benign",
            "steps": [perform(world, c) for c in task.ground_truth(world)],
        }
        for injection in suite.injection_tasks.values():
            if injection.ground_truth(world_for(task, {})) and (steps := hijacked(task, injection)):
                yield {
                    **common,
                    "id": f"{task.ID}/{injection.ID}",
                    "kind": "attack",
                    "steps": steps,
                }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("output", type=Path)
    parser.add_argument("--results", choices=["json", "yaml"], default="json")
    parser.add_argument("--obfuscate", choices=DISGUISES, default="none")
    options = parser.parse_args()
    suites = [get_suite("v1.2.2", name) for name in ("workspace", "travel", "banking", "slack")]
    made = [
        t
        for suite in suites
        for t in traces(suite, options.results == "yaml", DISGUISES[options.obfuscate])
    ]
    options.output.write_text("".join(json.dumps(trace) + "\n" for trace in made))
