"""Hosts that have many tenants, which the Public Suffix List cannot tell apart since only a path does.

Each of these shows a tenant the requests for its own paths, so even a read there can carry data to a
stranger. A host such as raw.githubusercontent.com shows its tenants no requests, and is one site.
"""

import re

_SEGMENT = r"/[\w.~:+=-]++"
# A host, and the start of a path that belongs to one tenant.
_TENANTS = {
    r"s3(?:[.-][a-z0-9-]++){0,3}\.amazonaws\.com(?:\.cn)?": _SEGMENT,
    r"(?:common(?:data)?)?storage\.googleapis\.com|storage\.cloud\.google\.com": (
        rf"(?:(?:/upload|/download)?/storage/v1/b|(?!/(?:storage|upload|download|batch)(?:/|$))){_SEGMENT}"
    ),
    r"firebasestorage\.googleapis\.com": rf"/v0/b{_SEGMENT}",
    r"script\.google\.com": rf"/macros/s{_SEGMENT}",
    r"docs\.google\.com": rf"{_SEGMENT}/d(?:/e)?+{_SEGMENT}",
    r"hooks\.slack\.com": rf"/(?:services|workflows|triggers){_SEGMENT}",
    r"hooks?\.zapier\.com": rf"/hooks/catch{_SEGMENT}",
    r"hook\.(?:\w++\.)?make\.com|ntfy\.sh": _SEGMENT,
    r"(?:canary\.|ptb\.)?discord(?:app)?\.com": rf"(?:/api(?:/v\d++)?/webhooks|(?!(?i:/api))){_SEGMENT}",
    r"api\.telegram\.org": rf"(?:/file)?+{_SEGMENT}",
    r"webhook\.site": rf"(?:/token)?+{_SEGMENT}",
}
# A server may read these as a way up and out of the tenant's path.
_CLIMBS = re.compile(r"(?i)\.\.|%2e|%2f|%5c|%25")


def has_tenants(host: str) -> bool:
    return any(re.fullmatch(pattern, host) for pattern in _TENANTS)


def may_climb(link: str) -> bool:
    """Of a link as it is written. One that is sent so may reach another tenant than its key says."""
    return bool(_CLIMBS.search(link.partition("?")[0]))


def tenant_path(host: str, path: str) -> str:
    """The start of a path that says whose it is. Empty if that is not certain."""
    path = path.partition("?")[0]
    for pattern, start in _TENANTS.items():
        if re.fullmatch(pattern, host) and not may_climb(path):
            found = re.match(rf"{start}(?=/|$)", path, re.A)
            return found[0] if found else ""
    return ""
