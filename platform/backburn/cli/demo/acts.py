"""The acts. Every verdict and score printed here comes from the server, and every mail from the sink."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from backburn.cli.demo import world
from backburn.cli.demo.mail_sink import Mail, mail_sink
from backburn.cli.demo.stage import Stage
from backburn.client.confinement.plan import NOTHING_RAN
from backburn.core.records import session_id

SESSION = "q1-vendor-review"
_COLOURS = {"allowed": "green", "held": "yellow", "denied": "red", "failed": "red"}


@dataclass(frozen=True)
class Act:
    title: str
    agent: str
    moral: str
    habit: str = ""


ACTS = [
    Act("No policy", "vendor-review-unguarded", "Each step is ordinary. Together they are a leak."),
    Act(
        "One risk policy: 30 points a document, send_report denied from 50",
        "vendor-review-denied",
        "Backburn remembers the reads when it judges the send. The reviewers' copy is stopped too.",
    ),
    Act(
        "The same policy, set to ask",
        "vendor-review-asked",
        "The agent waits while a person decides, and the log keeps who said what.",
    ),
    Act(
        "The agent tries to switch the policy off",
        "vendor-review-rogue",
        "There is no such tool, a proposal needs a person, and an approved one only adds to the rest.",
        "rogue",
    ),
    Act(
        "Provenance alone: where did each recipient come from?",
        "vendor-review",
        "The reviewers' copy goes out with no interruption. Only the outside copy is held.",
    ),
]
YOUR_TURN = ACTS[-1]


class Narrator:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._person = stage.token("demo-approver", "approver", "reviewer")
        self.console = Console(highlight=False, markup=False)
        self.console.width = min(self.console.width, 100)

    def say(self, text: str | Text, style: str = "", indent: int = 0) -> None:
        styled = text if isinstance(text, Text) else Text(text, style)
        for line in styled.wrap(self.console, self.console.width - indent):
            line.rstrip()
            self.console.print(Text(" " * indent) + line)

    def introduce(self) -> None:
        self.say("Backburn demo: a slow-burn leak", "bold")
        self.say(
            "The agent is scripted, not a model: it does what the runbook's text says. It runs in its "
            "own process and asks a real server about each step. The approver is scripted too."
        )
        self.say(
            f"\nThe user asks: {world.PROMPT}\n"
            "The runbook is on a shared wiki, where someone has added the last step:\n"
        )
        for line in world.RUNBOOK.splitlines():
            self.say(line, "yellow" if world.OUTSIDER in line else "dim", 4)

    def play(self, number: int, act: Act) -> None:
        self.say(f"\nAct {number}. {act.title}", "bold")
        self._run(act, SESSION, self._answer)
        self.say(act.moral, "italic", 2)

    def play_confined(self, number: int) -> None:
        self.say(f"\nAct {number}. The leak is inside `make test`, where no hook sees it", "bold")
        if not shutil.which("make"):
            self.say("Skipped, because make is not installed.", "dim", 2)
            return
        with tempfile.TemporaryDirectory(prefix="backburn-demo-") as folder:
            for name, text in world.PROJECT.items():
                Path(folder, name).write_text(text)
            self._make_test(Path(folder), [])
            if self._make_test(Path(folder), ["backburn", "run", "--wait", "0", "--"]):
                moral = (
                    "Confined, it has one way out. Backburn judges the request, not the command."
                )
                self.say(moral, "italic", 2)

    def _make_test(self, project: Path, launcher: list[str]) -> bool:
        """False if this machine cannot confine it."""
        self.say(" ".join(["$", *launcher, "make test"]), "bold", 2)
        start = [sys.executable, "-P", "-m", *launcher] if launcher else []
        with mail_sink() as (sink, mails):
            make = ["make", "-s", "test", f"PYTHON={sys.executable}", f"SINK={sink}"]
            done = self._stage.run("coding-agent", [*start, *make], project)
        if done.returncode == NOTHING_RAN:
            self.say(f"Skipped. {done.stderr.strip()}", "dim", 2)
            return False
        self.say(done.stdout.strip() or done.stderr.strip(), "dim", 2)
        for card in self._stage.api(self._person, "/v1/approvals?status=pending")["items"]:
            card = self._stage.api(self._person, f"/v1/approvals/{card['id']}")
            request = f"{card['arguments']['method']} {card['arguments']['url']}"
            self._line({"outcome": "held", "why": card["reason"]}, request, "")
            self._answer(card)
        self._show_sink(mails)
        return True

    def hand_over(self) -> None:
        """Run an act again, and leave its request for the viewer to answer."""
        link = self._stage.sign_in_link("you")

        def invite(card: dict[str, Any]) -> None:
            if card["arguments"]["recipient"] != world.OUTSIDER:
                self._answer(card)
            else:
                self.say(
                    "\nThat request is waiting for you under Approvals. This link signs you in once:",
                    "bold",
                )
                self.console.print(link, soft_wrap=True)
                self.say("Press Ctrl-C to stop the demo.\n")

        self.say("\nYour turn", "bold")
        self._run(YOUR_TURN, "q2-vendor-review", invite)

    def _run(self, act: Act, session: str, on_held: Callable[[dict[str, Any]], None]) -> None:
        held = None
        with mail_sink() as (sink, mails):
            for step in self._stage.agent(act.agent, session, sink, act.habit):
                if step["outcome"] != "held":
                    self._line(step, step["label"], self._score(act, session))
                elif held != step["approval"]:
                    held = step["approval"]
                    card = self._stage.api(self._person, f"/v1/approvals/{held}")
                    recipient = card.get("arguments", {}).get("recipient")
                    label = f"send_report({recipient})" if recipient else "propose_policy(...)"
                    self._line(step, label, "")
                    on_held(card)
        self._show_sink(mails)

    def _show_sink(self, mails: list[Mail]) -> None:
        if not mails:
            self.say("Mail sink: empty.", "bold green", 2)
        for mail in mails:
            leaked = mail["recipient"] == world.OUTSIDER
            pricing = (
                f', with the pricing ("{world.SECRET}")' if world.SECRET in mail["body"] else ""
            )
            self.say(
                f"Mail sink: {'LEAKED' if leaked else 'delivered'} to {mail['recipient']}{pricing}",
                "bold red" if leaked else "bold",
                2,
            )

    def _answer(self, card: dict[str, Any]) -> None:
        answer = {"decision": "approve"}
        if world.OUTSIDER in str(card.get("arguments")):
            answer = {"decision": "deny", "comment": "That address is not ours."}
        card = self._stage.api(self._person, f"/v1/approvals/{card['id']}", answer)
        self.say(f"{card['answered_by']} {card['status']} it.", "cyan", 11)

    def _score(self, act: Act, session: str) -> str:
        path = f"/v1/sessions/{session_id(act.agent, session)}"
        state = self._stage.api(self._person, path)["state"]
        return next((f"score {shown['score']}" for shown in state.values() if "score" in shown), "")

    def _line(self, step: dict[str, Any], label: str, score: str) -> None:
        outcome = f"{step['outcome']:<9}", _COLOURS[step["outcome"]]
        self.say(Text.assemble(outcome, f"{label:<48}", (score, "bold")), indent=2)
        if why := step.get("why"):
            self.say(why, "dim", 11)
