"""The database's deadlines, shortened, and a link to it that can go silent."""

from contextlib import aclosing, contextmanager

import pytest
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from backburn.core.errors import Unavailable
from backburn.log import connections, deadlines
from backburn.log.database import Database
from tests.faults.proxy import Proxy

SHORT = deadlines.Patience(silent=1, blocked=1, working=30)


@contextmanager
def proxied(conninfo):
    host, port = (conninfo_to_dict(conninfo)[part] for part in ("host", "port"))
    with Proxy(f"{host}/.s.PGSQL.{port}" if host.startswith("/") else int(port)) as proxy:
        yield proxy, make_conninfo(conninfo, host="127.0.0.1", port=proxy.port)


async def check_long_work_and_silence(conninfo, monkeypatch):
    monkeypatch.setattr(connections, "_PROBE_EVERY_SECONDS", 0.1)
    with proxied(conninfo) as (proxy, through), deadlines.waiting(SHORT):
        async with aclosing(Database(through)) as database:
            assert await database.rows(sa.text("SELECT 1 FROM pg_sleep(1.5)")) == [(1,)]
            proxy.silence()
            with pytest.raises(Unavailable, match="did not answer in time"):
                await database.rows(sa.text("SELECT 2"))
            assert await database.rows(sa.text("SELECT 3")) == [(3,)]
