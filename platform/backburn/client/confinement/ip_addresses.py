"""Which hosts are addresses, and which of those are this machine's or the public's."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")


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
