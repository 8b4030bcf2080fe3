"""Driving an engine directly, with a clock that the test moves."""

import json
from datetime import UTC, datetime, timedelta

from backburn.cli.options import operator
from backburn.core.access import Principal
from backburn.core.bodies import CallBody, PromptBody, ProposalBody, ResultBody
from backburn.core.control import token_hash
from backburn.engine import approvals
from backburn.engine.accounts.tokens import create_token
from backburn.engine.decisions import submit
from backburn.engine.policy_versions import serve_with
from backburn.policyset.policy_file import parse_policy_file
from backburn.reports import browse
from tests.running import new_id

ADMIN = operator()


class Clock:
    def __init__(self):
        self.offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.offset

    def advance(self, **amount):
        self.offset += timedelta(**amount)


async def activate(engine, policies, **document):
    source = json.dumps({"policies": policies, **document})
    await serve_with(engine, parse_policy_file(source, "test"), "test")


async def agent_on(engine, name="agent"):
    return Agent(engine, token_hash(await create_token(engine, ADMIN, name, ["agent"])))


class Agent:
    def __init__(self, engine, token, session=None, **fields):
        self.engine, self.token = engine, token
        self.fields = {"session": session or new_id(), **fields}
        self.id = None

    def session(self, name=None, **fields):
        return Agent(self.engine, self.token, name, **fields)

    def through(self, engine):
        twin = Agent(engine, self.token, **self.fields)
        twin.id = self.id
        return twin

    async def _decide(self, shape, **fields):
        decision = await submit(self.engine, self.token, shape(**self.fields | fields))
        answer = json.loads(decision.as_json())
        self.id = answer["session_id"]
        return answer

    def prompt(self, text, author="person", **more):
        return self._decide(PromptBody, text=text, author=author, **more)

    def call(self, tool, arguments=None, id=None, **more):
        return self._decide(
            CallBody, call_id=id or new_id(), tool=tool, arguments=arguments or {}, **more
        )

    def result(self, tool, result, id=None, **more):
        return self._decide(ResultBody, call_id=id or new_id(), tool=tool, result=result, **more)

    def propose(self, name, use, parameters):
        return self._decide(ProposalBody, name=name, use=use, parameters=parameters)

    async def read_twice(self):
        await self.call("read_document")
        await self.call("read_document")
        return self

    def answer(self, ask, decision="approve", by="approver", **more):
        return approvals.answer(
            self.engine, Principal(by, ("approver",)), ask["approval_id"], decision, **more
        )

    async def state(self):
        return (await browse.get_session(self.engine, ADMIN, self.id)).state
