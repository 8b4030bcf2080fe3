import asyncio
import json
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from backburn.cli.options import Data, DatabaseUrl, operator, run_on, with_engine
from backburn.cli.terminal import printable, progress_bar, tell

if TYPE_CHECKING:
    from backburn.engine.engine import Engine
    from backburn.engine.policies.backtest import Change, Progress

app = typer.Typer(help="Check, test, backtest and apply policy files.", no_args_is_help=True)


@app.command()
def check(file: Path, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Check a policy file. It needs no server or database."""
    from backburn.engine.files.policy_file import load_policy_file
    from backburn.engine.policies.policy_set import PolicySet

    document = load_policy_file(file).document
    for doubt in PolicySet(document).doubts(None):
        tell(f"Note: {doubt}")
    print(
        printable(
            f"{file} is valid: {len(document['policies'])} policies, {len(document['tools'])} tools."
        )
    )


@app.command()
def schema() -> None:
    """Print the policy file's JSON Schema, with every installed policy, for your editor."""
    from backburn.engine.files.policy_file import json_schema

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
    from backburn.engine.files.policy_file import load_policy_file
    from backburn.engine.policies.scenarios import run_scenarios

    outcomes = asyncio.run(run_scenarios(file, load_policy_file(policies) if policies else None))
    for outcome in outcomes:
        print(
            printable(
                f"FAIL  {outcome.name}\n      {outcome.failure}"
                if outcome.failure
                else f"ok    {outcome.name}"
            )
        )
    failed = sum(bool(outcome.failure) for outcome in outcomes)
    print(f"{len(outcomes) - failed} passed, {failed} failed")
    raise typer.Exit(1 if failed else 0)


@app.command()
def apply(file: Path, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Activate a policy file on every server, without ending any session."""
    from backburn.engine.files.policy_file import load_policy_file
    from backburn.engine.policies import policy_versions

    checked = load_policy_file(file)

    async def work(engine: "Engine") -> None:
        tell(f"Version {await policy_versions.apply(engine, operator(), checked)} is active.")
        for doubt in engine.control.policies.doubts(engine.control.state.agents):
            tell(f"Note: {doubt}")

    with_engine(data, database_url, work, may_create=True)


@app.command("import-omnigent")
def import_omnigent(file: Path, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print Omnigent's server or agent YAML as a policy file. It fails rather than drop a rule."""
    from backburn.engine.files.omnigent_import import convert_omnigent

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
    """Replay recorded history under a policy file, and list each verdict that would change."""
    from backburn.core.periods import parse_period
    from backburn.engine.deployment import open_deployment
    from backburn.engine.files.policy_file import load_policy_file
    from backburn.engine.policies import backtest as replay

    candidate = load_policy_file(file)

    async def work(engine: "Engine") -> "Progress":
        reports, separator = (
            replay.backtest(
                engine, operator(), candidate, *parse_period(since, until, engine.clock())
            ),
            "",
        )
        print('{"changed": [' * as_json, end="")
        with progress_bar("Replaying") as progress:
            async with aclosing(reports):
                async for report in reports:
                    progress(report.done, report.events)
                    for change in report.changed:
                        print(
                            separator + msgspec.json.encode(change).decode()
                            if as_json
                            else _line(change)
                        )
                        separator = ","
        return report

    with open_deployment(data, database_url, must_exist=True) as deployment:
        totals = run_on(deployment, work)
    if as_json:
        counts = {
            name: value
            for name, value in msgspec.to_builtins(totals).items()
            if name not in ("changed", "done")
        }
        print("], " + json.dumps(counts | {"note": replay.CAVEAT})[1:])
    else:
        print(totals.summary)


def _line(change: "Change") -> str:
    what = f"{change.was} -> {change.now}{'?' * change.hypothetical}"
    return printable(
        f"{what:<15} {change.agent} {change.tool or change.kind}  {change.timeline}  {change.reason}"
    )
