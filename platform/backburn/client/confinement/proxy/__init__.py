"""The only way out of the sandbox: an HTTP proxy that has each request judged before it is sent.

`server` accepts connections. `connections` works out what each one carries, and `forwarder` takes one
HTTP request to its response. `routes` alone opens connections to the outside.
"""

from backburn.client.confinement.proxy.server import Proxy

__all__ = ["Proxy"]
