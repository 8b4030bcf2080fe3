"""Where a deployment keeps its keys and its database."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import structlog

from backburn.core.errors import Invalid, Refusal
from backburn.deploy.cluster import PrivateCluster
from backburn.log.database import conninfo_for

_KEEPER_SECONDS = 6


@dataclass(frozen=True)
class Deployment:
    data: Path
    conninfo: str

    def export(self) -> None:
        """Hand this deployment on to the server's worker processes."""
        os.environ.update(BACKBURN_DATA=str(self.data), BACKBURN_DATABASE_URL=self.conninfo)

    @staticmethod
    def inherited() -> "Deployment":
        return Deployment(Path(os.environ["BACKBURN_DATA"]), os.environ["BACKBURN_DATABASE_URL"])


def data_folder(given: Path | None) -> Path:
    return (given or platformdirs.user_data_path("backburn")).expanduser().resolve()


@contextmanager
def open_deployment(
    data: Path | None,
    database_url: str | None,
    *,
    must_exist: bool = False,
    restoring: bool = False,
) -> Iterator[Deployment]:
    """With no database URL, a private Postgres runs in the data folder for the length of the block."""
    data = data_folder(data)
    if must_exist and not (data / "keys").exists():
        raise Invalid(
            f"{data} is not a Backburn data folder. Give --data the one that the server uses."
        )
    try:
        if not data.exists():
            # Said aloud, because a mistyped or forgotten --data would otherwise go unnoticed.
            print(f"Starting a new data folder at {data}", file=sys.stderr)
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid(f"{data} cannot be the data folder: {error.strerror}.") from None
    if database_url:
        yield Deployment(data, conninfo_for(database_url))
        return
    cluster, leaving = PrivateCluster(data), threading.Event()
    if (data / "signed").exists() and not (cluster.exists or restoring):
        raise Invalid(
            f"{data} has signed a log, but holds no database. Give the --database-url that its server "
            "uses, or restore a backup."
        )

    def keep_running() -> None:
        was_down = False
        while not leaving.wait(1):
            try:
                cluster.ensure_started()
                was_down = False
            except (Refusal, OSError) as error:
                if not was_down:
                    structlog.get_logger().error("the private Postgres is down", cause=str(error))
                was_down = True

    with cluster.running():
        keeper = threading.Thread(target=keep_running, daemon=True)
        keeper.start()
        try:
            yield Deployment(data, conninfo_for(cluster.conninfo))
        finally:
            leaving.set()
            keeper.join(_KEEPER_SECONDS)
