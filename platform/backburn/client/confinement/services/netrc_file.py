"""The passwords in `~/.netrc`, which pip, uv, Go and git all use."""

import netrc

from backburn.client.confinement.messages import Origin
from backburn.client.confinement.services.addresses import basic
from backburn.client.confinement.services.settings import Settings


def netrc_authorization(settings: Settings, origin: Origin) -> bytes | None:
    path = settings.folder("NETRC", ".netrc")
    if not settings.is_trusted(path):
        return None
    try:
        hosts = netrc.netrc(path).hosts
    except (OSError, ValueError, netrc.NetrcParseError):
        return None
    if origin.host not in hosts:
        return None
    user, _, password = hosts[origin.host]
    return basic(user.encode(), (password or "").encode())
