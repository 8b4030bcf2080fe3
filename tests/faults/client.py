"""A client that repeats a request at any server until one answers, and remembers what it was told."""

import copy
import re
import threading
import time
from dataclasses import dataclass, field
from random import Random

import httpx

from tests.faults.postgres import PATIENCE_SECONDS

DECIDING_PATHS = {"/v1/prompts": "prompt", "/v1/calls": "call", "/v1/results": "result"}
REVOKE_PATH = "/access/tokens/revoke"
_REQUESTS_PER_SECOND = 250


@dataclass
class Exchange:
    """One request, with all its retries. Times are from the monotonic clock."""

    by: str
    path: str
    body: dict
    statuses: list = field(default_factory=list)
    """One for each attempt. None where the connection failed."""
    attempts: list = field(default_factory=list)
    """For each, the port and when it began and ended."""
    first_sent: float = 0
    last_sent: float = 0
    answered: float = 0
    reply: dict | str | None = None

    @property
    def is_acknowledged(self):
        # An operator who retries a revocation and is told of no live token will take it as done.
        return self.statuses[-1] in ((303, 404) if self.path == REVOKE_PATH else (200,))

    @property
    def verdict(self):
        return self.reply["verdict"] if self.is_acknowledged else None

    @property
    def request_key(self):
        """What makes two requests to decide the same request."""
        request_id = self.body.get("call_id") or self.body["prompt_id"]
        return self.by, self.body["session"], DECIDING_PATHS[self.path], request_id


class Abandoned(Exception):
    """The run is over, so the request was given up."""


class Client:
    def __init__(self, ports, tokens, seed):
        self.ports, self.tokens, self.exchanges = ports, dict(tokens), []
        self._random, self._closed, self._turn = Random(seed), threading.Event(), threading.Lock()
        self._http = httpx.Client(
            timeout=30, trust_env=False, limits=httpx.Limits(max_connections=None)
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.close()

    def only_at(self, port):
        """This client, retrying at one server alone."""
        pinned = copy.copy(self)
        pinned.ports = [port]
        return pinned

    def post(self, by, path, body, port=None):
        # Tokens are managed through the dashboard's forms.
        encoding = "json" if path.startswith("/v1/") else "data"
        # A result can be large, and no check reads it.
        remembered = {name: value for name, value in body.items() if name != "result"}
        return self._exchange(Exchange(by, path, remembered), "POST", port, **{encoding: body})

    def get(self, by, path):
        return self._exchange(Exchange(by, path, {}), "GET", None)

    def create_agent_token(self, name):
        page = self.post("admin", "/access/tokens", {"name": name, "role": "agent"}).reply
        self.tokens[name] = re.search(r"bb_[\w-]{43}", page)[0]

    def _exchange(self, exchange, method, port, **content):
        """With a `port`, the first attempt goes to that server."""
        headers = {"Authorization": f"Bearer {self.tokens[exchange.by]}"}
        exchange.first_sent = time.monotonic()
        while True:
            with self._turn:
                time.sleep(1 / _REQUESTS_PER_SECOND)
            if self._closed.is_set():
                raise Abandoned
            port = port or self._random.choice(self.ports)
            url = f"http://127.0.0.1:{port}{exchange.path}"
            exchange.last_sent = time.monotonic()
            try:
                reply = self._http.request(method, url, headers=headers, **content)
            except httpx.TransportError:
                reply = None
            exchange.statuses.append(reply and reply.status_code)
            exchange.attempts.append((port, exchange.last_sent, time.monotonic()))
            if reply and reply.status_code < 500:
                break
            waited = time.monotonic() - exchange.first_sent
            assert waited < PATIENCE_SECONDS, f"{url} did not recover: {reply and reply.text}"
            port = None
            time.sleep(self._random.uniform(0.02, 0.15))
        exchange.answered = time.monotonic()
        is_json = "json" in reply.headers.get("content-type", "")
        exchange.reply = reply.json() if is_json else reply.text
        self.exchanges.append(exchange)
        return exchange
