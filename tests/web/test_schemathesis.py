"""Schemathesis against the OpenAPI document of a real server, with valid and invalid requests."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from backburn_web.api.agents import DECIDING_ROUTES
from backburn_web.app import API_ROUTERS
from tests.fuzz.mutations import examples
from tests.web.history import DOCUMENT as DOCUMENT  # the `server` fixture reads it
from tests.web.history import make_history

ROUTES = [("POST", path) for path in DECIDING_ROUTES] + [
    (method, route.path)
    for router in API_ROUTERS
    for route in router.routes
    for method in route.methods
    if route.include_in_schema
]
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def checks_for(case):
    # A query that is invalid as generated can be valid by the time that it is text.
    return CHECKS + [checks.negative_data_rejection] * (case.media_type is not None)


@pytest.fixture(scope="module")
def schema(server):
    # Left in, most invalid requests would only lack a token, and never reach a parser.
    return schemathesis.openapi.from_dict(server.get("/openapi.json", "admin") | {"security": []})


@pytest.fixture(scope="module")
def known(server):
    return make_history(server)


@pytest.mark.parametrize("mode", GenerationMode)
@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_reply_is_as_the_document_says(server, schema, known, method, path, mode):
    operation = schema[path][method]
    if mode is GenerationMode.NEGATIVE and not (operation.body or operation.query):
        return  # it takes nothing that could be wrong
    role = "agent" if operation.tags == ["agents"] else "admin"

    @settings(examples(8), phases=[Phase.generate])
    @given(operation.as_strategy(mode), st.data())
    def check(case, data):
        for name in known.keys() & (case.path_parameters or {}).keys():
            if mode is GenerationMode.POSITIVE or case.body:
                case.path_parameters[name] = data.draw(st.sampled_from([*known[name], "unknown"]))
        case.call_and_validate(server.url, headers=server.headers(role), checks=checks_for(case))

    check()
