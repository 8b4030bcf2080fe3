import os
import resource
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from backburn.cli.options import Data, DatabaseUrl, operator, run_on
from backburn.cli.terminal import tell
from backburn.core.errors import Conflict


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8470,
    policies: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A policy file to activate.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Server processes.")] = 1,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Migrate the database and serve the API and the dashboard."""
    import uvicorn

    from backburn.audit.retention import what_retention_erases
    from backburn.deploy.deployment import open_deployment
    from backburn.deploy.scratch_folders import scratch_folder
    from backburn.deploy.server_settings import load_settings
    from backburn.engine.accounts.signing_in import first_link
    from backburn.engine.engine import Engine
    from backburn.engine.policy_versions import DEFAULT_SOURCE, serve_with, version
    from backburn.policyset.policy_file import load_policy_file
    from backburn.reports.policy_health import notes_on_active

    # Both are checked first, so that a start that fails leaves the active policies as they were.
    file = load_policy_file(policies) if policies else None
    port = free_port(host, port)

    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"

    async def prepare(engine: Engine) -> None:
        settings = load_settings(engine.data)
        site = settings.public_url or url
        for note in await serve_with(engine, file, operator().name):
            tell(note)
        if (await version(engine)).source == DEFAULT_SOURCE:
            tell(
                "No policy file was given, so the shipped `default` pack runs. It asks often "
                "until it has a catalogue."
            )
        active = engine.control.policies.policies
        if broken := [policy for policy in active if policy.policy is None]:
            raise Conflict(
                f"The active policy {broken[0].name!r} cannot run here: {broken[0].problem}"
            )
        names = ", ".join(policy.name for policy in active)
        tell(f"Policies: {names or 'none, so everything is logged and allowed.'}")
        for doubt in await notes_on_active(engine):
            tell(f"Note: {doubt}")
        if settings.retention:
            tell(await what_retention_erases(engine, settings.retention))
        tell(f"Serving on {url}")
        if link := await first_link(engine):
            tell(f"Nobody can sign in yet. This link signs you in once, as an admin:\n{site}{link}")

    # Metrics stay in memory if they can: a write to a mapped file on a full disk kills the process.
    memory = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())
    with (
        open_deployment(data, database_url) as deployment,
        scratch_folder(memory, "backburn-counts-") as counts,
    ):
        tell(f"Data: {deployment.data}")
        run_on(deployment, prepare)
        deployment.export()
        os.environ.update(BACKBURN_URL=url, PROMETHEUS_MULTIPROC_DIR=str(counts))
        allow_many_connections()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # being asked to stop is no failure
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        uvicorn.run(
            "backburn_web.bulk:create_server",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            loop="uvloop",
            http="backburn_web.http_protocol:LimitedProtocol",
            ws="none",
            lifespan="on",
            proxy_headers=False,
            access_log=False,
            log_config=None,
            backlog=4096,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )


def allow_many_connections() -> None:
    """Each waiting agent has one, and the usual limit is 1,024 or less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = 10_240 if hard == resource.RLIM_INFINITY else hard  # macOS allows no more
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise Conflict(
            f"Cannot listen on {host} port {port}: {error.strerror}. Try --port or --host."
        ) from None
