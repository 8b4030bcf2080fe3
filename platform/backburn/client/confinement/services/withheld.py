"""The engineer's secrets that the launcher knows, and finding a copy of one on its way out.

A value that stays outside may also be in a file of the workspace. The server has never seen it, and
is not shown it: it is told only which secret a request holds.
"""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.environment import looks_secret
from backburn.client.confinement.services.credentials import secret_in

_MARKER = "withheld-secret"
_SHORTEST, _SHORTEST_WITHOUT_DIGITS = 10, 20  # anything shorter turns up by chance
_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]*)@|([A-Za-z0-9]{20,})")
_PATH_OR_HOST = re.compile(r"[/~][\w./-]*|[\w@.-]+\.[a-z]{2,}(:\d+)?")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_FOR_URLS = str.maketrans("+/", "-_")


class Withheld:
    def __init__(self, plan: Plan) -> None:
        self.lent = {plan.outside[name] for name in plan.passed if name in plan.outside}
        """The values of the variables that the policy file lets inside."""
        self._names: dict[str, str] = {}
        """What to call a secret, by each of its spellings in lower case."""
        for name, value in plan.outside.items():
            if looks_secret(name, "" if _COMMIT.fullmatch(value) else value):
                self.add(name, value)

    def add(self, name: str, value: str) -> None:
        """`value` may be a secret, a header's value or a URL."""
        secrets = [secret_in(value)]
        if "://" in value:
            secrets = [unquote(password or word) for password, word in _IN_URL.findall(value)]
        for secret in filter(_is_distinctive, secrets):
            if not any(secret in lent for lent in self.lent):
                for spelling in _spellings(secret):
                    self._names.setdefault(spelling.lower(), name)

    def exempt(self, address: str) -> None:
        """Some registries take a token in their path, which every request to them must then have."""
        lowered = address.lower()
        self._names = {key: name for key, name in self._names.items() if key not in lowered}

    def mask(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments without these secrets, and with `withheld` naming any that they held."""
        if arguments.get("service") == "model":  # it is sent its own key, and all that was read
            return arguments
        found: set[str] = set()
        masked: dict[str, Any] = self._masked(arguments, found)
        return masked | {"withheld": sorted(found)} if found else arguments

    def _masked(self, value: Any, found: set[str]) -> Any:
        if isinstance(value, dict):
            return {self._masked(k, found): self._masked(v, found) for k, v in value.items()}
        if isinstance(value, list):
            return [self._masked(each, found) for each in value]
        if not isinstance(value, str) or len(value) < _SHORTEST:
            return value
        value = self._replaced(value, found)
        if "%" not in value:
            return value
        decoded = unquote(value)
        replaced = self._replaced(decoded, found)
        return value if replaced == decoded else replaced

    def _replaced(self, text: str, found: set[str]) -> str:
        lowered = text.lower()  # as a host's name and a header's are
        for spelling, name in self._names.items():
            if spelling in lowered:
                found.add(name)
                text = re.sub(re.escape(spelling), _MARKER, text, flags=re.IGNORECASE)
        return text


def _is_distinctive(secret: str) -> bool:
    has_both = re.search(r"\d", secret) and re.search(r"[A-Za-z]", secret)
    shortest = _SHORTEST if has_both else _SHORTEST_WITHOUT_DIGITS
    return len(secret) >= shortest and not _PATH_OR_HOST.fullmatch(secret)


def _spellings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (secret, data.hex())
    # Base64 takes three bytes at a time, so what comes before the secret decides where it starts.
    for start in range(3):
        end = len(data) - (len(data) - start) % 3
        encoded = b64encode(data[start:end]).decode()
        yield from (encoded, encoded.translate(_FOR_URLS))
