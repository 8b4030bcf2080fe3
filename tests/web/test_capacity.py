import asyncio

import pytest

from backburn.core import limits
from backburn.core.errors import Unavailable
from backburn_web.capacity import Capacity
from backburn_web.turns import Turns


async def served_in_order(requests):
    capacity, served = Capacity(), []

    async def request(token, size):
        if turn := capacity.turn(token, size):
            await turn
        served.append(token)

    outcomes = await asyncio.gather(*(request(*each) for each in requests), return_exceptions=True)
    return served, [each for each in outcomes if each]


@pytest.mark.parametrize(("size", "most_ahead"), [(100, 33), (200_000, 2)])
async def test_a_quiet_token_does_not_wait_behind_a_flood(size, most_ahead):
    served, refused = await served_in_order([("runaway", size)] * 1000 + [("quiet", 100)])
    assert (len(served), refused) == (1001, [])
    assert served.index("quiet") <= most_ahead


async def test_a_token_past_its_queue_is_refused_and_no_other(monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_PER_TOKEN", 50)
    served, refused = await served_in_order([("runaway", 0)] * 100 + [("quiet", 0)])
    assert (served.count("runaway"), served.count("quiet")) == (82, 1)
    assert {error.status for error in refused} == {503}


async def test_a_request_that_has_waited_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_SECONDS", -1)
    served, refused = await served_in_order([("agent", 0)] * 100)
    assert (len(served), len(refused)) == (32, 68)


async def test_one_token_takes_at_most_half_the_room_for_large_bodies():
    capacity, half = Capacity(), limits.LARGE_BYTES_PER_TOKEN
    with capacity.room("a", half):
        with pytest.raises(Unavailable), capacity.room("a", 1):
            pass
        with capacity.room("b", half), capacity.room("c", 1), pytest.raises(Unavailable):
            capacity.room("c", 1).__enter__()
    with capacity.room("a", half) as lower_to:
        lower_to(1)
        with capacity.room("a", half - 1):
            pass


async def test_heavy_work_goes_to_each_token_in_turn_and_gives_up_in_the_end(monkeypatch):
    turns, served = Turns(), []

    async def work(token):
        await turns.acquire(token)
        await asyncio.sleep(0)
        served.append(token)
        turns.release()

    await asyncio.gather(*map(work, "aaaabb"))
    assert "".join(served) == "aababa"
    monkeypatch.setattr("backburn_web.turns._PATIENCE_SECONDS", 0)
    await turns.acquire("a")
    with pytest.raises(Unavailable):
        await turns.acquire("b")
    turns.release()
    await work("c")
