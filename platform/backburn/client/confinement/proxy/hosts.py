"""Host names and addresses, each in the one spelling that is both judged and connected to."""

import re
import socket
from ipaddress import IPv6Address

from backburn.client.confinement.messages import USUAL_PORTS, Origin
from backburn.client.confinement.proxy.refusals import malformed

_AUTHORITY = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*)\.?)"
    r"(?::(?P<port>[0-9]{0,5}))?"
)
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")


def parse_origin(scheme: str, authority: str) -> Origin:
    """A scheme other than http or https needs a port."""
    found = _AUTHORITY.fullmatch(authority.lower())
    if not found or len(authority) > 260:
        raise malformed("its host is not a name or an address")
    port = int(found["port"] or USUAL_PORTS.get(scheme, 0))
    if not 0 < port < 2**16:
        raise malformed("it has no port from 1 to 65535")
    host = found["name"]
    try:
        if found["ipv6"]:
            address = IPv6Address(found["ipv6"])
            host = str(address.ipv4_mapped or address)
        elif _NUMBER.fullmatch(host.rpartition(".")[2]):
            host = socket.inet_ntoa(socket.inet_aton(host))  # 2130706433 and 0x7f.1 are addresses
    except (ValueError, OSError):
        raise malformed("its host is not a valid address") from None
    return Origin(scheme, host, port)
