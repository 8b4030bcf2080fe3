"""How many of the calls in recorded coding sessions a policy holds. It needs no database."""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path

from backburn.cli.terminal import tell
from backburn.client.confinement.notices import printable
from backburn.core import jsons
from backburn.core.errors import Refusal
from backburn.policyset.isolation import Workers
from backburn.policyset.policy_file import load_policy_file, parse_policy_file
from backburn.policyset.policy_set import PolicySet
from tests.benchmarks.replay import Tally, replay, requests_in

MODES = {
    "hooks": {"confined": False, "remember": False},
    "hooks-remembered": {"confined": False, "remember": True},
    "confined": {"confined": True, "remember": False},
    "confined-remembered": {"confined": True, "remember": True},
}
NO_TRANSCRIPTS = (
    "No recordings come with the source, since they hold personal data. Measure your own:\n"
    'make bench ARGS="recordings --transcripts ~/.claude/projects"'
)
_PROBLEMS_SHOWN = 5


def add_options(parser):
    parser.add_argument("--policy", type=Path, metavar="FILE", help="by default, the pack `coding`")
    parser.add_argument(
        "--mode",
        action="append",
        choices=MODES,
        help="replay only this way; it can be repeated",
    )
    parser.add_argument("--list", action="store_true", help="print each hold, with its reason")


def run(folders, options):
    """Each folder is one user. Exits with a message if a folder or the policy cannot be read."""
    workers = Workers()
    try:
        policies = PolicySet(_policy_file(options.policy).document)
        asyncio.run(_report(folders, policies, workers, options))
    except (Refusal, OSError) as error:
        tell(str(error))
        sys.exit(1)
    finally:
        workers.close()


def _policy_file(path):
    return load_policy_file(path) if path else parse_policy_file("extends: [coding]", "coding")


async def _report(folders, policies, workers, options):
    totals = {mode: Tally() for mode in options.mode or MODES}
    width = max(len(str(folder)) for folder in [*folders, "Calls held"])
    print(f"  {'Calls held':<{width}}  {'of':>7}", *(f"{mode:>20}" for mode in totals))
    problems = []
    for folder in folders:
        requests, tallies = requests_in(folder.expanduser(), problems), {}
        for mode in totals:
            tallies[mode], refused = await replay(requests, policies, workers, **MODES[mode])
            totals[mode] += tallies[mode]
            problems += refused
        _print_row(str(folder), width, list(tallies.values()))
    if len(folders) > 1:
        _print_row("All", width, list(totals.values()))
    for mode, tally in totals.items():
        _print_causes(mode, tally)
        for hold in tally.holds if options.list else ():
            _print_hold(hold)
    _print_problems(list(dict.fromkeys(problems)))
    if not any(tally.calls for tally in totals.values()):
        sys.exit("These transcripts hold no calls.")


def _print_row(label, width, tallies):
    cells = [f"{len(each.holds):,} ({len(each.holds) / (each.calls or 1):.2%})" for each in tallies]
    print(f"  {label:<{width}}  {tallies[0].calls:7,}", *(f"{c:>20}" for c in cells), flush=True)


def _print_causes(mode, tally):
    """A hold with several causes counts under each."""
    held = [count for count in tally.sessions if count]
    most = f"; the most holds in one: {max(held):,}" if held else ""
    print(f"\n  {mode}: {len(held):,} of {len(tally.sessions):,} sessions interrupted{most}")
    causes = Counter(cause for hold in tally.holds for cause in _causes(hold.entry.decision))
    for cause, count in causes.most_common():
        print(f"  {count:7,}  {printable(cause)}")


def _causes(decision):
    objecting = [each for each in decision.policies if each.verdict != "allow" and not each.shadow]
    return [f"{each.name}: {each.reason}" for each in objecting] or [decision.reason]


def _print_hold(hold):
    decision, content = hold.entry.decision, hold.entry.content
    places = [f"{place['kind']} {place['name']}" for place in content.get("places", ())]
    lines = [
        f"{decision.verdict} {decision.tool or decision.kind} in {content.get('cwd', 'no folder')}",
        jsons.dumps(content["payload"]).decode()[:1000],
        decision.reason,
        *(each["detail"][:400] for each in content.get("details", {}).values() if each["detail"]),
        *([f"Can be remembered: {', '.join(places)}"] if places else []),
    ]
    print(f"\n  {printable(hold.where)}", *(f"    {printable(line)}" for line in lines), sep="\n")


def _print_problems(problems):
    if problems:
        print(f"\n  Left out, as unreadable: {len(problems):,}")
    for problem in problems[:_PROBLEMS_SHOWN]:
        print(f"    {printable(problem)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="one for each user")
    add_options(parser)
    options = parser.parse_args()
    run(options.folders, options)


if __name__ == "__main__":
    main()
