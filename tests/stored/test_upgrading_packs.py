"""A deployment that release 0.1.0 left, with schema 0002.

It was served the file in facts.json, and then an admin added the policy `no_fax`. The users Ana
and ana each made one of the three payments that `cap` allows.
"""

import json
from datetime import datetime
from pathlib import Path

import pytest

from backburn.core.control import token_hash
from backburn.engine.opening import open_engine
from backburn.engine.policy_versions import serve_with, version
from backburn.policyset.policy_file import parse_policy_file
from tests.in_process import Agent
from tests.running import backburn
from tests.stored.make import SteppingClock

FOLDER = Path(__file__).with_name("with-packs")
FACTS = json.loads((FOLDER / "facts.json").read_text())


@pytest.mark.parametrize("pin", ["", "pin_packs: true\n"], ids=["following", "pinned"])
async def test_the_first_start_of_this_release(tmp_path, conninfo, pin):
    backburn("restore", FOLDER / "backup.zip", "--data", tmp_path, "--database-url", conninfo)
    clock = SteppingClock(datetime.fromisoformat(FACTS["now"]))
    async with open_engine(tmp_path, conninfo, clock) as engine:
        before = await version(engine, engine.control.state.policy_set)
        corrected = parse_policy_file(before.source, "file").document
        assert corrected != before.document
        for _ in range(2):
            await serve_with(engine, parse_policy_file(pin + FACTS["file"], "file"), "cli")
        after = await version(engine, engine.control.state.policy_set)
        assert len(engine.control.state.policy_history) == 3
        expected = ("serve", before.document) if pin else ("upgrade", corrected)
        assert (after.origin, after.document) == expected

        agent = Agent(engine, token_hash(FACTS["token"]))
        assert (await agent.call("fax"))["reason"].startswith("no_fax:")
        await agent.session(user="ANA").result("pay", "It ran without leave, so it counts.")
        assert (await agent.session(user="ana").call("pay"))["reason"].startswith("cap:")
