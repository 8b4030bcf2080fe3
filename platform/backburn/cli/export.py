from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backburn.cli.evidence import SavedCheckpoint, read_checkpoint
from backburn.cli.options import Data, DatabaseUrl, operator, with_engine
from backburn.cli.output_file import Output, whole_or_nothing
from backburn.cli.terminal import progress_bar, tell

if TYPE_CHECKING:
    from backburn.audit.export.run import Export
    from backburn.engine.engine import Engine

Name = Annotated[str | None, typer.Option(metavar="NAME")]


def export(
    output: Output,
    format: Literal["csv", "jsonl", "ocsf", "bundle"] = "csv",
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 2027-01-01, 2027-Q1 or 7d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A day, month or quarter is taken in whole.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(metavar="ZONE", help="For dates that name none.")
    ] = "UTC",
    agent: Name = None,
    user: Name = None,
    tool: Name = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="A policy that did anything but allow.")
    ] = None,
    verdict: Literal["allow", "ask", "deny"] | None = None,
    content: Annotated[
        bool, typer.Option("--content", help="Add prompts, arguments, results and details.")
    ] = False,
    cursor: Annotated[str | None, typer.Option(help="Go on from where an export ended.")] = None,
    checkpoint: SavedCheckpoint = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Export one row for each decision, or a bundle of evidence."""
    from backburn.audit.bundle.format import period_words
    from backburn.audit.export.rows import RowFilter
    from backburn.audit.export.run import ExportRequest, begin_export

    where = RowFilter(agent, user, tool, policy, verdict)
    request = ExportRequest(
        format, where, since, until, timezone, content, cursor, read_checkpoint(checkpoint)
    )

    async def write(engine: "Engine") -> "Export":
        export = await begin_export(engine, operator(), request)
        with progress_bar("Exporting") as progress:
            async with aclosing(export.chunks()) as chunks:
                async for chunk in chunks:
                    file.write(chunk)
                    progress(export.reached - export.start, export.end - export.start)
        return export

    with whole_or_nothing(output) as file:
        done = with_engine(data, database_url, write)
    tell(f"Exported {done.rows:,} decisions. {period_words(done.since, done.until)}")
    if format != "bundle":
        tell(f"Next cursor: {done.next_cursor}")
