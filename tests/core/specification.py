"""Given a history, when a command comes, then these events: the decider with no database or policy."""

import hashlib
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from backburn.analysis.intake import admit
from backburn.core.access import Principal
from backburn.core.answering import AnswerCommand, take_answer
from backburn.core.bodies import CallBody, PromptBody, ProposalBody, ResultBody
from backburn.core.catalogue import Catalogue
from backburn.core.control import Control
from backburn.core.decide import Pending, conclude, prepare
from backburn.core.events import PoliciesActivated, Ruling
from backburn.core.grants import GrantTerms
from backburn.core.outcomes import Finding, Findings
from backburn.core.past import Past, Terms
from backburn.core.policy import Context, Fingerprint
from backburn.core.records import Change, Head, chain, session_id
from backburn.core.session import SessionState
from backburn.core.settling import due_for_approval, due_for_grants
from backburn.core.verdicts import Judgement

CONTEXT = Context(Catalogue(), Fingerprint())


def digest(data):
    return hashlib.sha256(data).hexdigest()[:32]


def says(verdict, name="guard", *, judgement=None, timeout=timedelta(hours=1), **ruling):
    """What one policy finds."""
    ruling = Ruling(name, "1", verdict, "Because.", **ruling)
    return Finding(ruling, judgement or Judgement(verdict), timeout)


class Spec:
    """Each command returns the events that it wrote, and they become history for the next."""

    def __init__(self):
        self.state, self.control = SessionState(Head(session_id("agent", "s"))), Control()
        self.past, self.now = Past(), datetime(2030, 1, 1, tzinfo=UTC)
        self.reply = self.change = None
        """The decision that the agent was last given, and the change that gave it."""
        self.judged = []
        """Every request that the policies were asked about."""
        self.activate(guard="first terms")

    def wait(self, **amount):
        self.now += timedelta(**amount)

    def happened(self, event, content=None):
        return self._write([(event, content)])

    def happened_to_control(self, event, content=None):
        (entry,) = chain(self.control.head, self.now, [(event, content)])
        self.control.evolve(entry)

    def activate(self, origin="apply", **terms):
        self.happened_to_control(PoliciesActivated("digest", origin, "admin"), {"document": {}})
        self.past.terms[self.control.policy_set] = Terms(terms, Catalogue())

    def call(self, id, *found, tool="send", arguments=None, rewritten=None, **more):
        fields = {"call_id": id, "tool": tool, "arguments": arguments or {"to": "ana"}}
        return self._submit(CallBody, fields | more, found, rewritten)

    def result(self, id, *found, tool="send", **more):
        return self._submit(ResultBody, {"call_id": id, "tool": tool, "result": ""} | more, found)

    def prompt(self, *found, **more):
        return self._submit(PromptBody, {"text": "Hello", "author": "person"} | more, found)

    def propose(self):
        return self._submit(ProposalBody, {"name": "fewer", "use": "call_limit"}, ())

    def answer(self, decision="approve", by="bo", comment="", pin=None, ask=None):
        """Answer an ask: by default, the one that the agent was last given."""
        ask = self.past.entry((ask or self.reply).record.awaited_approval)
        grant = pin and GrantTerms(pin, timedelta(hours=2))
        given = AnswerCommand(Principal(by, ("approver",)), ask, decision, comment, grant)
        return self._run(lambda: take_answer(self.control, self.past, self.state, given, self.now))

    def sweep(self):
        known = self.control, self.past, self.state
        events = self._write(due_for_grants(*known, self.now))
        for approval in list(self.state.approvals.values()):
            while due := due_for_approval(*known, approval, self.now):
                events += self._write(due)
        return events

    def _submit(self, shape, fields, found, rewritten=None):
        imported = fields.pop("imported", False)
        submission, _ = admit(shape(**{"session": "s"} | fields), "agent", digest)
        submission = replace(submission, event=replace(submission.event, imported=imported))

        def decide():
            pending = prepare(self.control, self.past, self.state, submission, self.now)
            if isinstance(pending, Change):
                return pending
            assert isinstance(pending, Pending)
            request, shown = pending.request(CONTEXT), None
            self.judged.append(request)
            if rewritten:
                request, shown = replace(request, payload=rewritten), digest(b"%r" % rewritten)
            stateful = tuple((each.ruling.name, "use") for each in found)
            return conclude(
                self.state, pending, Findings(request, list(found), shown, {}, stateful)
            )

        events = self._run(decide)
        self.reply = self.change.stands or self.past.entry(self.state.head.version)
        return events

    def _run(self, decide):
        events = []
        while True:
            self.change = decide()
            events += self._write(self.change.events)
            if not self.change.then_again:
                return events

    def _write(self, drafts):
        for entry in chain(self.state.head, self.now, drafts):
            self.state.evolve(entry)
            self.past.entries[entry.record.version] = entry
        return [event for event, _ in drafts]


def told(events):
    """Events in a word each: a decision's verdict, or else the event's type."""
    return [getattr(event, "verdict", event.__struct_config__.tag) for event in events]
