"""The program that the confinement benchmark runs: bare, confined, and in the peer's sandbox.

It needs only the standard library. For each line of input it takes one measurement, and prints it.
"""

import http.client
import json
import os
import ssl
import sys
import time
from base64 import b64encode
from urllib.parse import unquote, urlsplit

TLS = ssl.create_default_context()


def connect(url):
    """A connection, through the proxy whatever `no_proxy` says, and the target and headers to send."""
    site, proxy = urlsplit(url), urlsplit(os.environ.get("https_proxy", ""))
    first = proxy if proxy.hostname else site
    headers = {}
    if proxy.username:
        pair = unquote(f"{proxy.username}:{proxy.password}").encode()
        headers["Proxy-Authorization"] = f"Basic {b64encode(pair).decode()}"
    if site.scheme == "http":
        target = url if proxy.hostname else site.path
        return http.client.HTTPConnection(first.hostname, first.port, 60), target, headers
    connection = http.client.HTTPSConnection(first.hostname, first.port, timeout=60, context=TLS)
    if proxy.hostname:
        connection.set_tunnel(site.hostname, site.port, headers)
    return connection, site.path, {}


def measure(url, count, is_kept=True):
    """The seconds that each request took."""
    connection, target, headers = connect(url)
    buffer, seconds = bytearray(1024**2), []
    for _ in range(count):
        began = time.perf_counter()
        connection.request("GET", target, headers=headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        while response.readinto(buffer):
            pass
        assert not response.length
        seconds.append(time.perf_counter() - began)
        if not is_kept:
            connection.close()
    connection.close()
    return seconds


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(measure(**json.loads(line))), flush=True)
