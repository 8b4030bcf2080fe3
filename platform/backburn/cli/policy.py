import asyncio
import json
import sys
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec.json import encode

from backburn.cli.options import Data, DatabaseUrl, operator, with_engine
from backburn.cli.terminal import printable, progress_bar, show, tell

if TYPE_CHECKING:
    from backburn.engine.engine import Engine
    from backburn.reports.backtest import Change, Progress

app = typer.Typer(help="Check, test, backtest and apply policy files.", no_args_is_help=True)


@app.command()
def check(file: Path, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Check a policy file. It needs no server or database."""
    from backburn.policyset.policy_file import load_policy_file
    from backburn.policyset.policy_set import PolicySet
    from backburn.policyset.summary import dropped_settings, tuning_in_words

    checked = load_policy_file(file)
    document = checked.document
    if checked.pins_packs:
        tell(
            "Note: its packs are pinned, so a deployment keeps its own. These counts use this release's."
        )
    policies = PolicySet(document)
    for doubt in [*policies.doubts(None), *dropped_settings(checked)]:
        tell(f"Note: {doubt}")
    for line in tuning_in_words(checked, policies):
        show(line)
    show(f"{file} is valid: {len(document['policies'])} policies, {len(document['tools'])} tools.")


@app.command()
def schema() -> None:
    """Print the policy file's JSON Schema, with every installed policy, for your editor."""
    from backburn.policyset.policy_file import json_schema

    print(json.dumps(json_schema(), indent=1))


@app.command()
def test(
    file: Annotated[
        Path, typer.Argument(help="Scenarios, or a policy file with NAME.test.yaml beside it.")
    ],
    policies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test this policy file instead.")
    ] = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Run scenarios of steps and expected verdicts. It needs no server or database."""
    from backburn.policyset.policy_file import load_policy_file
    from backburn.policyset.scenarios import run_scenarios

    outcomes = asyncio.run(run_scenarios(file, load_policy_file(policies) if policies else None))
    for outcome in outcomes:
        if outcome.failure:
            show(f"FAIL  {outcome.name}\n      {outcome.failure}")
        else:
            show(f"ok    {outcome.name}")
    failed = sum(bool(outcome.failure) for outcome in outcomes)
    print(f"{len(outcomes) - failed} passed, {failed} failed")
    raise typer.Exit(1 if failed else 0)


@app.command("show")
def show_active(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print the active policy file, and say which version it is."""
    from backburn.engine.stored_versions import version

    active = with_engine(data, database_url, lambda e: version(e, e.control.state.policy_set))
    tell(f"This is version {active.number}. Apply an edit of it with --based-on {active.number}.")
    print(printable(active.source) if sys.stdout.isatty() else active.source, end="")


@app.command()
def apply(
    file: Path,
    based_on: Annotated[
        int | None,
        typer.Option(metavar="VERSION", help="Refuse if this is no longer the active version."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would remove, change and add.")
    ] = False,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Activate a policy file on every server, in place of the active one, without ending any session."""
    from backburn.engine import policy_versions
    from backburn.policyset.policy_edits import in_words
    from backburn.policyset.policy_file import load_policy_file
    from backburn.reports.policy_health import notes_on_active

    checked = load_policy_file(file)

    async def work(engine: "Engine") -> None:
        if dry_run:
            effect = in_words(await policy_versions.preview(engine, checked)) or "changes nothing"
            active = engine.control.state.policy_set
            show(f"Compared with version {active}, it {effect}.")
            return
        number = await policy_versions.apply(engine, operator(), checked, based_on)
        effect = in_words(await policy_versions.changes_made_by(engine, number))
        tell(f"Version {number} is active. It {effect or 'changes nothing'}.")
        for doubt in await notes_on_active(engine):
            tell(f"Note: {doubt}")

    with_engine(data, database_url, work, may_create=not dry_run)


@app.command("import-omnigent")
def import_omnigent(file: Path, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print Omnigent's server or agent YAML as a policy file. It fails rather than drop a rule."""
    from backburn.importers.omnigent_import import convert_omnigent

    print(convert_omnigent(file), end="")


@app.command()
def backtest(
    file: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 30d or 2027-01-01.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN")] = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Replay recorded history under a policy file, and list each verdict or rewrite that would change."""
    from backburn.policyset.policy_file import load_policy_file
    from backburn.reports import backtest as replay
    from backburn.reports.periods import parse_period

    candidate = load_policy_file(file)

    async def work(engine: "Engine") -> "Progress":
        period, separator = parse_period(since, until, engine.clock()), ""
        if as_json:
            print('{"changed": [', end="")
        with progress_bar("Replaying") as progress:
            async with aclosing(replay.backtest(engine, operator(), candidate, *period)) as reports:
                async for report in reports:
                    progress(report.done, report.events)
                    for change in report.changed:
                        print(separator + encode(change).decode() if as_json else _line(change))
                        separator = ","
        return report

    totals = with_engine(data, database_url, work)
    if as_json:
        counts = msgspec.to_builtins(totals) | {"note": replay.CAVEAT}
        del counts["changed"], counts["done"]
        print("], " + json.dumps(counts)[1:])
    else:
        print(totals.summary)


def _line(change: "Change") -> str:
    what = change.now if change.was == change.now else f"{change.was} -> {change.now}"
    mark = "?" if change.hypothetical else ""
    subject = f"{change.agent} {change.tool or change.kind}"
    parts = (subject, change.timeline, change.subject, change.explanation)
    return printable(f"{what + mark:<15} {'  '.join(filter(None, parts))}")
