"""Host names and addresses, each in the one spelling that is both judged and connected to."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from backburn.client.confinement.messages import Origin
from backburn.client.confinement.proxy.refusals import malformed

Address = IPv4Address | IPv6Address

_AUTHORITY = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*)\.?)"
    r"(?::(?P<port>[0-9]{0,5}))?"
)
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_USUAL_PORTS = {"http": 80, "https": 443}
_NAT64 = ip_network("64:ff9b::/96")


def parse_origin(scheme: str, authority: str) -> Origin:
    """A scheme other than http or https needs a port."""
    found = _AUTHORITY.fullmatch(authority.lower())
    if not found or len(authority) > 260:
        raise malformed("its host is not a name or an address")
    port = int(found["port"] or _USUAL_PORTS.get(scheme, 0))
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


def address_of(host: str) -> Address | None:
    """The address that a host spells, or None for a name."""
    if ":" in host or host[-1:].isdigit():
        with suppress(ValueError):
            address = ip_address(host)
            return getattr(address, "ipv4_mapped", None) or address
    return None


def is_localhost(host: str) -> bool:
    """Whether this is a usual way to name a server on the same machine."""
    return host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::") or host.endswith(".localhost")


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return is_localhost(host) or (address is not None and address.is_loopback)


def is_public(address: Address) -> bool:
    if address in _NAT64:
        address = IPv4Address(address.packed[-4:])
    return address.is_global and not address.is_multicast
