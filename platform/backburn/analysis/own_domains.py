"""A domain as people write it in a policy file."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from backburn.analysis.addresses import host_name


def _own_domain(domain: object) -> object:
    if not isinstance(domain, str):
        return domain
    host = host_name(re.sub(r"^(?:https?://|@|\*?\.)|/$", "", domain.strip()))
    if not host or ("." not in host and host in ("com", "org", "net")):
        raise ValueError(f"{domain!r} is not a domain such as acme.example")
    return host


OwnDomain = Annotated[str, BeforeValidator(_own_domain)]
