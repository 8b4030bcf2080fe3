"""How many calls in recorded coding sessions a policy holds. It needs no database."""

import argparse
import asyncio
import hashlib
import inspect
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from backburn.analysis.intake import admit
from backburn.core import jsons
from backburn.core.bodies import CallBody
from backburn.core.errors import Refusal
from backburn.importers.transcripts import _files_in, _reader_for
from backburn.policyset.isolation import Workers
from backburn.policyset.policy_file import load_policy_file, parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner


def digest(data):
    return hashlib.sha256(data).hexdigest()[:32]


def requests_in(folder):
    found = []
    for file in _files_in(folder):
        if reader := _reader_for(file):
            for number, line in enumerate(file.read_bytes().splitlines(), 1):
                with suppress(Refusal, AttributeError, LookupError, TypeError, ValueError):
                    for body, at in reader.requests(jsons.parse(line), number):
                        found.append((at, body, f"{file}:{number}"))
    return sorted(found, key=lambda each: each[0])


async def replay(requests, policies, workers, confined, remember):
    rehearsal = Rehearsal(policies, lambda: PolicyRunner(workers, digest))
    can_remember = "remember" in inspect.signature(rehearsal.approve).parameters
    calls, holds = set(), []
    for at, body, where in requests:
        with suppress(Refusal):
            submission, _ = admit(replace(body, confined=confined, user="user"), "agent", digest)
            entry = await rehearsal.submit(submission, at)
            if isinstance(body, CallBody) and body.call_id not in calls:
                calls.add(body.call_id)
                if entry.decision.verdict != "allow":
                    holds.append((where, body, entry))
            if entry.decision.verdict == "ask":
                how = {"remember": "user"} if remember and can_remember else {}
                await rehearsal.approve(entry, at, **how)
                await rehearsal.submit(submission, at)
    return len(calls), holds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--policy", type=Path)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--confined", action="store_true")
    parser.add_argument("--no-remembering", action="store_true")
    options = parser.parse_args()
    file = (
        load_policy_file(options.policy)
        if options.policy
        else parse_policy_file("extends: [coding]", "coding")
    )
    policies, workers = PolicySet(file.document), Workers()
    for folder in options.folders:
        calls, holds = asyncio.run(
            replay(
                requests_in(folder), policies, workers, options.confined, not options.no_remembering
            )
        )
        print(f"{folder}: {len(holds)} of {calls} held")
        for where, body, entry in holds if options.list else ():
            details = [each["detail"] for each in entry.content.get("details", {}).values()]
            print(f"\n  {where} {entry.decision.verdict} {body.tool} in {body.cwd}")
            print(f"    {jsons.dumps(entry.content['payload']).decode()[:600]}")
            print(f"    {entry.decision.reason} {' '.join(details)[:400]!r}")
    workers.close()


if __name__ == "__main__":
    main()
