"""One side of an HTTP/1.1 connection, and the upstream connections that wait to be used again."""

import time
from collections.abc import Hashable

import h11

from backburn.client.confinement.proxy.streams import Stream

_MOST_HEAD = 64 * 1024
_MOST_IDLE = 64
_IDLE_SECONDS = 30


class Peer:
    def __init__(self, stream: Stream, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream, self.http = stream, h11.Connection(our_role, _MOST_HEAD)

    async def receive(self) -> object:
        """The next h11 event."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.read())
        return event

    async def receive_data(self) -> bytes:
        """The next piece of a body, or nothing at its end. Trailers are dropped."""
        event = await self.receive()
        return event.data if isinstance(event, h11.Data) else b""

    async def send(self, *events: h11.Event) -> None:
        pieces = [
            piece for event in events for piece in self.http.send_with_data_passthrough(event) or ()
        ]
        if data := b"".join(pieces):
            await self.stream.write(data)

    def start_next(self) -> bool:
        """Get ready for another request, if the connection can carry one."""
        if self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
            return True
        return False

    def detach(self) -> Stream:
        """The stream, for a protocol that takes over from HTTP."""
        self.stream.unread(self.http.trailing_data[0])
        return self.stream


class Pool:
    def __init__(self) -> None:
        self._idle: list[tuple[Hashable, float, Peer]] = []  # oldest first

    def take(self, key: Hashable) -> Peer | None:
        for index in reversed(range(len(self._idle))):
            if self._idle[index][0] == key:
                _, since, peer = self._idle.pop(index)
                # Bytes that came while it was idle would be taken for the next response.
                if peer.stream.is_quiet and time.monotonic() - since < _IDLE_SECONDS:
                    return peer
                peer.stream.close()
        return None

    def give_back(self, key: Hashable, peer: Peer) -> None:
        """Keep a connection if it can be used again, and close it if not."""
        if not peer.start_next() or peer.http.trailing_data[0]:
            peer.stream.close()
            return
        self._idle.append((key, time.monotonic(), peer))
        if len(self._idle) > _MOST_IDLE:
            self._idle.pop(0)[2].stream.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[2].stream.close()
