"""The objections to text that holds something which the session saw and must not let out."""

from collections.abc import Iterator

from backburn.core import jsons
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json
from backburn.core.policy import Fingerprint, State
from backburn_policies.provenance import leaks
from backburn_policies.provenance.objections import Objection, cite, step


def text_of(arguments: Json) -> str:
    numbers = [str(value) for value in values_at(arguments, "*") if type(value) in (int, float)]
    return "\0".join([*jsons.strings(arguments), *numbers])


def known_secrets_in(
    state: State,
    text: str,
    fingerprint: Fingerprint,
    *,
    stays_inside: bool,
    within_words: bool = False,
) -> Iterator[Objection]:
    """A confidential field may go to an own domain. A credential may go nowhere."""
    secrets, credentials = state["secrets"], state["credentials"]
    has_fields = secrets["values"] and not stays_inside
    for reading in leaks.readings(text):
        if has_fields and (about := leaks.secret_in(secrets, reading)):
            read, field = about
            detail = f"It holds the field {field} from {step(state, read)}."
            reason = "A confidential field would leave."
            yield Objection(f"field {field}", reason, detail, cite(state, read))
        found = leaks.credentials_in(reading, fingerprint) if credentials else set()
        if within_words:
            found |= leaks.credentials_within(reading, state["credentials_by_length"], fingerprint)
        for each in sorted(found & credentials.keys()):
            read = credentials[each]
            detail = f"It holds a credential first seen in {step(state, read)}."
            reason = "A credential would leave."
            yield Objection(f"credential {each}", reason, detail, cite(state, read, each))
