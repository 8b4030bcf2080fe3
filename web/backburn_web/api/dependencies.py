"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.dependencies.models import Dependant

from backburn.core.access import Principal
from backburn.core.errors import Invalid
from backburn.core.spelling import suggestion
from backburn.engine.engine import Engine
from backburn.reports.lists import Window
from backburn_web.api.wire import bearer_hash

Word = Annotated[str | None, Query(max_length=256, pattern=r"^[^\x00]*$")]


async def _engine(request: Request) -> Engine:
    engine: Engine = request.state.engine
    return engine


TheEngine = Annotated[Engine, Depends(_engine)]


async def bearer(request: Request, engine: TheEngine) -> Principal:
    token = bearer_hash(request.scope)
    await engine.control.refresh()
    return engine.control.principal(token)


Bearer = Annotated[Principal, Depends(bearer)]


async def _window(
    cursor: Annotated[
        int | None, Query(ge=0, le=2**61, description="The `next` of the page before.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Window:
    return Window(cursor, limit)


Paging = Annotated[Window, Depends(_window)]


async def only_known_parameters(request: Request, _: Bearer) -> None:
    """A misspelt filter would otherwise be ignored, and the list would look filtered."""
    if request.query_params:
        known = _query_names(request.scope["route"].dependant)
        if unknown := sorted(request.query_params.keys() - known):
            hint = suggestion(unknown[0], known) if known else ""
            raise Invalid(f"There is no parameter {unknown[0][:100]!r}.{hint}")


def _query_names(dependant: Dependant) -> set[str]:
    own = {parameter.alias for parameter in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))
