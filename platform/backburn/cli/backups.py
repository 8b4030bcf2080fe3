from pathlib import Path
from typing import Annotated

import typer

from backburn.cli.evidence import read_checkpoint
from backburn.cli.options import Data, DatabaseUrl, run_on
from backburn.cli.output_file import Output, whole_or_nothing
from backburn.cli.terminal import tell


def backup(output: Output, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Write the log, the keys and the settings to one file. Safe while servers are running."""
    from backburn.audit.backup.writing import back_up
    from backburn.deploy.deployment import open_deployment

    with (
        whole_or_nothing(output) as file,
        open_deployment(data, database_url, must_exist=True) as deployment,
    ):
        manifest = back_up(deployment, file)
    tell(
        f"Backed up {manifest.tables['events'].rows:,} events. "
        "The file holds the keys and all content, unencrypted: keep it private."
    )


def restore(
    file: Annotated[Path, typer.Argument(help="What `backburn backup` wrote.")],
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The latest checkpoint that you saved, so as not to contradict it."
        ),
    ] = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Restore a backup into an empty database, or a new data folder."""
    from backburn.audit.backup.format import open_backup
    from backburn.audit.backup.restoring import Restoration, finish
    from backburn.deploy.deployment import data_folder, open_deployment

    with open_backup(file) as backup:
        restoration = Restoration(backup, data_folder(data), read_checkpoint(checkpoint))
        with open_deployment(data, database_url, restoring=True) as deployment:
            restoration.load(deployment)
            tell(
                f"Restored {backup.manifest.tables['events'].rows:,} events, as of "
                f"{backup.manifest.taken_at:%F %T} UTC. Rebuilding the read models."
            )
            is_signed = run_on(deployment, finish)
    tell(
        "Done."
        if is_signed
        else "Events were signed that this backup does not hold, so signing has stopped. Restore a "
        "later backup if there is one. If not, run `backburn checkpoint --fork`."
    )
