import io
import json

import psycopg

from backburn.audit.bundle.checking import verify_bundle
from backburn.audit.export.rows import RowFilter
from backburn.audit.export.run import ExportRequest, begin_export
from backburn.audit.verification import verify_database
from tests.in_process import ADMIN


async def exported(engine, format="jsonl", where=None, person=ADMIN, **options):
    export = await begin_export(
        engine, person, ExportRequest(format, RowFilter(**where or {}), **options)
    )
    return b"".join([chunk async for chunk in export.chunks()]), export


async def rows(engine, **options):
    return [json.loads(line) for line in (await exported(engine, **options))[0].splitlines()]


async def problem(engine, saved=None):
    return (
        await verify_database(engine.database, engine.keys.signer.verifier, engine.data, saved)
    ).problem


def bundle_problem(engine, bundle, saved=None):
    return verify_bundle(io.BytesIO(bundle), engine.keys.signer.verifier, saved).problem


def tamper(engine, statement, *parameters):
    """As a superuser can, past the triggers."""
    with psycopg.connect(engine.database.conninfo, autocommit=True) as connection:
        connection.execute("SET session_replication_role = replica")
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None
