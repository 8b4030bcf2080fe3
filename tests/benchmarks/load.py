"""A load generator for loopback, lean enough to leave the cores to the server."""

import asyncio
import json
import random
import statistics
import time
from dataclasses import dataclass

import httptools


@dataclass
class Figures:
    latencies: list
    seconds: float

    def percentile(self, share):
        return sorted(self.latencies)[int(share * (len(self.latencies) - 1))] * 1000

    @property
    def p50(self):
        return statistics.median(self.latencies) * 1000

    @property
    def p99(self):
        return self.percentile(0.99)

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    def __add__(self, other):
        return Figures(self.latencies + other.latencies, self.seconds + other.seconds)


def timed(action, count):
    latencies = []
    for _ in range(count):
        began = time.perf_counter()
        action()
        latencies.append(time.perf_counter() - began)
    return Figures(latencies, sum(latencies))


def post(path, body, token="none"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
    head += "Content-Type: application/json\r\n"
    return b"%bContent-Length: %d\r\n\r\n%b" % (head.encode(), len(data), data)


def get(path, token):
    return post(path, b"", token).replace(b"POST", b"GET", 1)


class Refused(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


class Connection(asyncio.Protocol):
    @classmethod
    async def open(cls, port, keeps_bodies=True):
        _, connection = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        connection.keeps_bodies = keeps_bodies
        return connection

    def connection_made(self, transport):
        self.transport, self.parser, self.reply = (
            transport,
            httptools.HttpResponseParser(self),
            None,
        )

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, data):
        if self.keeps_bodies:
            self.body += data

    def on_message_complete(self):
        status = self.parser.get_status_code()
        if self.reply.cancelled():
            return
        if status == 200:
            self.reply.set_result(self.body)
        else:
            self.reply.set_exception(Refused(status, self.body))

    def connection_lost(self, error):
        if self.reply and not self.reply.done():
            self.reply.set_exception(ConnectionError("the server hung up"))

    def send(self, request):
        self.body, self.reply = b"", asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self.reply


async def closed_loop(port, sessions, seconds):
    """Each session is an iterator of requests, sent one after another on its own connection."""
    latencies, connections = [], [await Connection.open(port) for _ in sessions]
    started = time.perf_counter()

    async def run(connection, requests):
        for request in requests:
            began = time.perf_counter()
            if began - started > seconds:
                break
            await connection.send(request)
            latencies.append(time.perf_counter() - began)
        connection.transport.close()

    await asyncio.gather(*map(run, connections, sessions))
    return Figures(latencies, time.perf_counter() - started)


async def open_loop(port, new_session, rate, seconds):
    """Requests leave at random moments, whatever has been answered, so a stall delays many of them."""
    latencies, idle, sent, dice = [], [], [], random.Random(0)

    async def send():
        began = time.perf_counter()
        connection, requests = idle.pop() if idle else (await Connection.open(port), new_session())
        await connection.send(next(requests))
        latencies.append(time.perf_counter() - began)
        idle.insert(0, (connection, requests))

    idle += [(await Connection.open(port), new_session()) for _ in range(64)]
    due = started = time.perf_counter()
    while (due := due + dice.expovariate(rate)) < started + seconds:
        await asyncio.sleep(max(due - time.perf_counter(), 0))
        sent.append(asyncio.create_task(send()))
    await asyncio.gather(*sent)
    for connection, _ in idle:
        connection.transport.close()
    return Figures(latencies, time.perf_counter() - started)
