"""Where each address first appeared. This only explains an objection, and never decides one."""

from itertools import chain

from backburn.analysis.addresses import fold_case
from backburn.analysis.mentions import ibans_in, written_addresses
from backburn.core import jsons
from backburn.core.policy import Request, State
from backburn_policies.provenance import steps

_MOST_SIGHTINGS = 200_000


def note_sightings(state: State, request: Request) -> None:
    sightings = state["sightings"]
    for text in dict.fromkeys(jsons.strings(request.payload)):  # records repeat their keys
        for written in chain((written for _, written in written_addresses(text)), ibans_in(text)):
            if len(sightings) < _MOST_SIGHTINGS and (key := sighting_key(written)) not in sightings:
                sightings[key] = steps.index_of(state, request)


def sighting_key(written: str) -> str:
    """Cheaper than a true key, which is enough for an explanation."""
    return fold_case(written[:200]).rpartition("://")[2].removeprefix("www.").rstrip("/")
