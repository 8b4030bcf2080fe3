"""The credentials and confidential fields that a session has seen, which must not leave."""

import re
from collections.abc import Iterator

from backburn.analysis import results
from backburn.analysis.credentials import MARKER
from backburn.core import jsons
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn_policies.provenance import leaks, steps

_LABELLED_VALUE = r"""["']?\s{0,4}[:=]\s{0,4}["']?([^"'\n,}]{1,200})"""


def note_secrets(state: State, request: Request, payload: Json) -> None:
    for text in jsons.strings(payload):
        if "masked-" in text:
            for marker in MARKER.finditer(text):
                state["credentials"].setdefault(marker[2], steps.index_of(state, request))
    for digest, length, lower_case in request.masked:
        state["credentials_by_length"].setdefault(str(length), {})[lower_case] = digest
    if request.kind == "result" and isinstance(request.facts.confidential, list):
        for field, value in _confidential_values(payload, request.facts.confidential):
            leaks.index(state["secrets"], value, [steps.index_of(state, request), field])


def _confidential_values(payload: Json, paths: list[str]) -> Iterator[tuple[str, str]]:
    structures = results.structures(payload, every_block=True)
    found = [(path, v) for each in structures for path in paths for v in values_at(each, path)]
    yield from ((path, str(value)) for path, value in found if not isinstance(value, bool))
    # Text that did not parse whole, such as JSON Lines, can still label its fields.
    for path in paths if not found else ():
        labelled = re.compile(re.escape(path.rpartition(".")[2]) + _LABELLED_VALUE)
        for text in jsons.strings(payload):
            yield from ((path, value) for value in labelled.findall(text))
