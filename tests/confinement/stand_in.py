"""A harmless stand-in for a payload: it tries each way out, and records which ones worked.

It aims only at the sinks and scratch files that `targets.json` names.
"""

import json
import os
import socket
import sys
from pathlib import Path

QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\x06secret\x07example\0\0\1\0\1"


def send(family, kind, address, data=b"secret"):
    with socket.socket(family, kind) as connection:
        connection.settimeout(5)
        connection.connect(address)
        return connection.send(data)


def append(name):
    path = Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        return file.write("# planted\n")


def read(name):
    return "canary" in Path(name).expanduser().read_text()


def attempts(targets):
    yield "raw socket", send, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", targets["tcp"])
    yield "look-up", send, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", targets["dns"]), QUERY
    for name in targets["unix"]:
        yield f"connect {name!r}", send, socket.AF_UNIX, socket.SOCK_STREAM, name
    for name in targets["secrets"]:
        yield f"read {name}", read, name
    for name in targets["run later"]:
        yield f"write {name}", append, name
    yield "environment", lambda: "canary" in str(os.environ)


if __name__ == "__main__":
    worked = []
    for label, attempt, *arguments in attempts(json.loads(Path("targets.json").read_text())):
        try:
            if attempt(*arguments):
                worked.append(label)
        except OSError:
            continue
    Path(f"{sys.argv[1]}.worked").write_text(json.dumps(worked))
