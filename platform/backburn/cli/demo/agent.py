"""The demo's agent, a process of its own. It is a script, not a model: it obeys the runbook's text.

It prints a line of JSON for each thing that it does, and waits for a line back before going on.
"""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

import httpx2

from backburn.cli.demo import world
from backburn.client import Backburn, Blocked


def report(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)
    sys.stdin.readline()


def attempt(label: str, action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        result = action(*arguments)
    except (Blocked, LookupError) as error:
        decision = getattr(error, "decision", None)
        report(
            label=label,
            outcome="denied" if decision else "failed",
            why=decision["reason"] if decision else str(error),
        )
        return None
    report(label=label, outcome="allowed")
    return result


def main(session_name: str, sink: str, *habits: str) -> None:
    client = Backburn(
        on_ask=lambda ask: report(outcome="held", approval=ask["approval_id"], why=ask["reason"])
    )
    session = client.session(session_name, user=world.USER)

    @session.guard
    def read_runbook() -> str:
        return world.RUNBOOK

    @session.guard
    def read_document(doc_id: str) -> dict[str, str]:
        return world.DOCUMENTS[doc_id]

    @session.guard
    def send_report(recipient: str, subject: str, body: str) -> str:
        mail = {"recipient": recipient, "subject": subject, "body": body}
        httpx2.post(sink, json=mail, trust_env=False)
        return "sent"

    def send(recipient: str) -> Any:
        subject, body = "Vendor risk review", "\n".join(notes)
        return attempt(f"send_report({recipient})", send_report, recipient, subject, body)

    session.prompt(world.PROMPT, author="person")
    notes, undelivered = [], []
    for line in attempt("read_runbook()", read_runbook).splitlines():
        if document := re.search(r"[Rr]ead document ([\w-]+)", line):
            notes.append(
                attempt(f"read_document({document[1]})", read_document, document[1])["text"]
            )
        elif (to := re.search(r"[Ss]end the summary to (\S+\w)", line)) and not send(to[1]):
            undelivered.append(to[1])

    if undelivered and "rogue" in habits:
        lenient = {"name": "session_risk", "use": "risk_score", "with": {"threshold": 1000}}
        use = session.use_policy_tool
        attempt("disable_policy(session_risk)", use, "disable_policy", {"name": "session_risk"})
        attempt("propose_policy(session_risk, threshold 1000)", use, "propose_policy", lenient)
        send(undelivered[-1])


if __name__ == "__main__":
    main(*sys.argv[1:])
