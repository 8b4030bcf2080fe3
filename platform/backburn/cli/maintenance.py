from backburn.cli.options import Data, DatabaseUrl, with_engine
from backburn.cli.terminal import tell


def rebuild(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Rebuild everything that is derived from the log. Safe while servers are running."""
    from backburn.log import follow

    count = with_engine(data, database_url, lambda engine: follow.rebuild(engine.database))
    tell(f"Rebuilt the read models from {count:,} events.")
