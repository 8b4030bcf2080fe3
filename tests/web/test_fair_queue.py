import asyncio

import pytest

from backburn.core import limits
from backburn_web.fair_queue import FairQueue


async def served_in_order(requests):
    queue, served = FairQueue(32, is_paced=True), []

    async def request(token, work):
        if turn := queue.turn(token, work):
            await turn
        served.append(token)

    outcomes = await asyncio.gather(*(request(*each) for each in requests), return_exceptions=True)
    return served, [each for each in outcomes if each]


@pytest.mark.parametrize(("work", "most_ahead"), [(1, 33), (100, 2)])
async def test_a_quiet_token_does_not_wait_behind_a_flood(work, most_ahead):
    served, refused = await served_in_order([("runaway", work)] * 1000 + [("quiet", 1)])
    assert (len(served), refused) == (1001, [])
    assert served.index("quiet") <= most_ahead


async def test_a_token_past_its_queue_is_refused_and_no_other(monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_PER_TOKEN", 50)
    served, refused = await served_in_order([("runaway", 1)] * 100 + [("quiet", 1)])
    assert (served.count("runaway"), served.count("quiet")) == (82, 1)
    assert {error.status for error in refused} == {503}


async def test_a_request_that_has_waited_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_SECONDS", -1)
    served, refused = await served_in_order([("agent", 1)] * 100)
    assert (len(served), len(refused)) == (32, 68)


async def test_without_pacing_each_token_starts_in_turn_once_the_last_has_finished():
    queue, served = FairQueue(1), []

    async def work(token):
        if turn := queue.turn(token):
            await turn
        served.append(token)
        await asyncio.sleep(0.001)
        served.append(" ")
        queue.next_round()

    await asyncio.gather(*map(work, "aaaabb"))
    assert "".join(served) == "a a b a b a "


async def test_a_request_that_gave_up_does_not_keep_the_turn():
    queue = FairQueue(1)
    assert queue.turn("first") is None
    queue.turn("a").cancel()
    queue.next_round()
    assert queue.turn("c") is None
