import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from backburn.cli.serve import free_port
from backburn.core.errors import Conflict


def demo(
    exit: Annotated[bool, typer.Option("--exit", help="Stop after the last act.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, a free port.")] = 0,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An empty folder in which to keep the demo's log."),
    ] = None,
) -> None:
    """Play a slow-burn attack against a server of its own, then leave its dashboard up."""
    from backburn.cli.demo.acts import ACTS, Narrator
    from backburn.cli.demo.stage import open_stage
    from backburn.deploy.deployment import open_deployment

    # The demo replaces the policies and makes tokens, so it never opens a real deployment.
    if data and data.is_dir() and any(data.iterdir()):
        raise Conflict(f"{data} is not empty. The demo needs a folder of its own.")
    with ExitStack() as stack:
        data = data or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="backburn-demo-"))
        )
        deployment = stack.enter_context(open_deployment(data, None))
        stage = stack.enter_context(open_stage(deployment, free_port("127.0.0.1", port)))
        narrator = Narrator(stage)
        narrator.introduce()
        for number, act in enumerate(ACTS, 1):
            narrator.play(number, act)
        narrator.play_confined(len(ACTS) + 1)
        if not exit:
            with suppress(KeyboardInterrupt):
                narrator.hand_over()
                stage.server.wait()
