"""What people keep approving, each with the narrowest change to the policy file that would quiet it.

It is worked out from the log each time, so there is nothing to forget on an erasure.
"""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime

from backburn.core.access import Principal
from backburn.core.destinations import streams_offered
from backburn.core.errors import Invalid, NotFound
from backburn.core.places import PlaceKind
from backburn.core.records import Entry, Record
from backburn.engine.engine import Engine
from backburn.engine.stored_versions import content_of, stored_file
from backburn.log import read
from backburn.log.work_limit import TooMuchWork, work_limit
from backburn.policyset.no_remedy import why_no_remedy, why_unexplained
from backburn.policyset.policy_file import PolicyFile, check_document
from backburn.policyset.remedies import Breadth, Remedy, remedies
from backburn.policyset.trials import Trial, asks_on
from backburn.reports.answered_cards import Hold, answered_since
from backburn.reports.catalogue_drafts import draft_for
from backburn.reports.command_holds import split_by_command
from backburn.reports.policy_health import PERIOD
from backburn.reports.subjects import subject_of
from backburn.reports.sweep import bring_up_to_date

_OFTEN = 2
_MOST_LISTED, _MOST_EXAMINED, _SAMPLES, _EXAMPLES = 10, 100, 10, 3


@dataclass(frozen=True)
class NamedPlace:
    kind: PlaceKind
    name: str


@dataclass(frozen=True)
class Reason:
    policy: str
    reason: str


@dataclass(frozen=True)
class Offer:
    breadth: Breadth
    description: str
    lines: str
    """What it adds to the file."""
    tried: int
    """How many of the latest cards it was tried on."""
    quieted: int


@dataclass(frozen=True)
class Suggestion:
    id: str
    tools: list[str]
    reasons: list[Reason]
    approved: int
    refused: int
    sessions: int
    approvers: int
    last_at: datetime
    last_approval_id: str
    places: list[NamedPlace]
    """Empty, as `change` is null, for those who may not read content."""
    examples: list[str]
    """The latest few commands, addresses or files. Empty for them too."""
    change: Offer | None = None
    why_no_change: str = ""


@dataclass(frozen=True)
class SuggestedFile:
    """What to backtest, and then to activate."""

    source: str
    based_on: int


async def suggestions(engine: Engine, person: Principal) -> list[Suggestion]:
    """The most often approved first. What is no longer held is left out."""
    person.require("browse")
    holds, advisor = await _holds(engine)
    found: list[Suggestion] = []
    for hold in holds:
        if len(found) == _MOST_LISTED:
            break
        if not (advice := await advisor.advise(hold)):
            continue
        suggestion = advice[0]
        if not person.may("read_content"):
            suggestion = replace(suggestion, places=[], examples=[], change=None, why_no_change="")
        found.append(suggestion)
    return found


async def suggested_file(engine: Engine, person: Principal, id: str) -> SuggestedFile:
    """The active file with one suggestion's change made. It activates nothing."""
    person.require("read_content")
    holds, advisor = await _holds(engine)
    hold = next((each for each in holds if each.id == id), None)
    advice = await advisor.advise(hold) if hold else None
    if not (advice and advice[1]):
        raise NotFound(
            "That change is not suggested now. The policies or the answers have changed."
        )
    # A long file takes seconds.
    source = await asyncio.to_thread(advice[1].edit.applied_to_source, advisor.file.source)
    return SuggestedFile(source, advisor.version)


async def _holds(engine: Engine) -> tuple[list[Hold], "_Advisor"]:
    await bring_up_to_date(engine)
    answered = await answered_since(engine.database, engine.clock() - PERIOD)
    holds = [hold for hold in answered.holds[:_MOST_EXAMINED] if len(hold.approved) >= _OFTEN]
    version = engine.control.state.policy_set
    file = await stored_file(engine, version) if holds else PolicyFile("", {}, {})
    advisor = _Advisor(engine, version, file, answered.refused)
    return await advisor.by_command(holds), advisor


class _Advisor:
    """Tries changes to one version. It gives way between cards, as the server may be deciding."""

    def __init__(
        self, engine: Engine, version: int, file: PolicyFile, refused: list[Record]
    ) -> None:
        self._engine, self.version, self.file, self._refused = engine, version, file, refused
        self._active = Trial(file.document, engine.new_runner)
        self._trials = {version: self._active}
        self._refusals: list[Entry] | None = None
        self._bytes_left = work_limit.get().content_bytes

    async def by_command(self, holds: list[Hold]) -> list[Hold]:
        split = await split_by_command(holds, self._active, self._read)
        return [hold for hold in split[:_MOST_EXAMINED] if len(hold.approved) >= _OFTEN]

    async def advise(self, hold: Hold) -> tuple[Suggestion, Remedy | None] | None:
        """None if these cards would not be held now."""
        samples = await self._read(hold.approved[:_SAMPLES])
        cards = [card for card in samples if card.content]
        suggestion = _described(hold, samples, [subject_of(self._active.request(c)) for c in cards])

        def without_change(why: str) -> tuple[Suggestion, None]:
            return replace(suggestion, why_no_change=why), None

        names = {policy.name for policy in self._active.policies.policies if not policy.shadow}
        if names.isdisjoint(each.policy for each in suggestion.reasons):
            return None
        if await self._is_remembered(samples):
            return None
        if not cards:
            return without_change("These requests are too large to try a change on.")
        # In a tuned file most holds end here, so the rest of their cards are never tried.
        if all([await self._has_been_quieted(card) for card in cards[:_OFTEN]]):
            return None
        explained = [card for card in cards if await self._is_explained(card)]
        if not explained:
            if (await self._trial_of(cards[0])).has_newer_code_than(cards[0]):
                return None
            return without_change(why_unexplained(cards[0]))
        held = [card for card in explained if not await self._passes(self._active, card)]
        if len(held) < min(_OFTEN, len(explained)):
            return None
        if not (best := await self._narrowest(held)):
            return without_change(why_no_remedy(self._active, held[0]))
        remedy, quieted = best
        if await self._covers_a_refusal(remedy, held[0]):
            return without_change("People have also refused what the change would let through.")
        offer = Offer(
            remedy.breadth, remedy.description, remedy.edit.as_text(), len(cards), quieted
        )
        return replace(suggestion, change=offer), remedy

    async def _narrowest(self, cards: list[Entry]) -> tuple[Remedy, int] | None:
        """The first that quiets the most cards. A whole kind is tried only if nothing narrower helps."""
        best, most, tried = None, _OFTEN - 1, []
        first = self._active.request(cards[0])
        is_unknown = first.kind == "call" and not first.facts.known
        draft = await draft_for(self._engine, first.tool) if is_unknown else None
        for remedy in remedies(self.file, self._active, cards, draft):
            if most == len(cards) or (best and remedy.breadth == "kind"):
                break
            if remedy.edit in tried or self._bearing(remedy, cards) <= most:
                continue
            tried.append(remedy.edit)
            document = replace(
                self.file, written=remedy.edit.applied_to(self.file.written)
            ).document
            try:
                check_document(document)
            except Invalid:
                continue  # an agent chose its names, and some cannot be written in a file
            trial = Trial(document, self._engine.new_runner)
            quieted = sum([await self._passes(trial, card) for card in cards])
            if quieted > most:
                best, most = remedy, quieted
        return (best, most) if best else None

    def _bearing(self, remedy: Remedy, cards: list[Entry]) -> int:
        return sum(remedy.bears_on(self._active.request(card)) for card in cards)

    async def _is_remembered(self, cards: list[Entry]) -> bool:
        """Whether their places are now known for everyone, or for the one user whose cards they are."""
        engine, last = self._engine, cards[0]
        for scope in ("user", "everyone"):
            streams = {each for card in cards for each in streams_offered(card, scope)}
            if not streams or len(streams) > len(last.decision.places):
                continue
            if all(
                state.is_known(engine.control.state, engine.clock())
                and all(state.answers(ask.rule, last.decision.user) for ask in asks_on(last))
                for state in (await engine.destinations.current(list(streams))).values()
            ):
                return True
        return False

    async def _has_been_quieted(self, card: Entry) -> bool:
        return await self._passes(self._active, card) and await self._is_explained(card)

    async def _is_explained(self, card: Entry) -> bool:
        await asyncio.sleep(0)
        return (await self._trial_of(card)).explains(card)

    async def _trial_of(self, card: Entry) -> Trial:
        """For the version that held it."""
        version = card.decision.policy_set
        if version not in self._trials:
            document = (await content_of(self._engine, version))["document"]
            self._trials[version] = Trial(document, self._engine.new_runner)
        return self._trials[version]

    async def _passes(self, trial: Trial, card: Entry) -> bool:
        """Whether those that asked no longer do, and no other policy has begun to."""
        await asyncio.sleep(0)
        others = self._active.objectors(card) - {ask.name for ask in asks_on(card)}
        return trial.objectors(card) <= others

    async def _covers_a_refusal(self, remedy: Remedy, approved: Entry) -> bool:
        if self._refusals is None:
            self._refusals = await self._read(self._refused)
        for refusal in self._refusals:
            await asyncio.sleep(0)
            if refusal.decision.kind != "call":
                continue
            if refusal.content:
                if remedy.bears_on(self._active.request(refusal)):
                    return True
            elif _may_be_alike(refusal, approved, remedy.breadth):
                return True
        return False

    async def _read(self, asks: list[Record]) -> list[Entry]:
        cards = await read.entries(self._engine.database, [ask.key for ask in asks], read.SMALL)
        self._bytes_left -= sum(len(card.salted or b"") for card in cards)
        if self._bytes_left < 0:
            raise TooMuchWork
        return cards


def _may_be_alike(refusal: Entry, approved: Entry, breadth: Breadth) -> bool:
    """For a refusal that was erased or is too large to read, going by its envelope."""
    # A card from before places were recorded has only its tool to go by.
    if breadth in ("site", "folder") and approved.decision.places:
        return not set(refusal.decision.places).isdisjoint(approved.decision.places)
    if breadth in ("command", "kind"):
        return not {a.name for a in asks_on(refusal)}.isdisjoint(a.name for a in asks_on(approved))
    return refusal.decision.tool == approved.decision.tool


def _described(hold: Hold, samples: list[Entry], subjects: list[str]) -> Suggestion:
    last = samples[0]
    content = next((card.content for card in samples if card.content), {})
    return Suggestion(
        hold.id,
        tools=list(dict.fromkeys(card.decision.tool or card.decision.kind for card in samples)),
        reasons=[Reason(ask.name, ask.reason) for ask in asks_on(last)],
        approved=len(hold.approved),
        refused=len(hold.refused),
        sessions=len({ask.stream for ask in hold.approved}),
        approvers=len({name for ask in hold.approved for name in hold.approvers[ask.id]}),
        last_at=last.record.at,
        last_approval_id=last.record.id,
        places=[NamedPlace(**place) for place in content.get("places", [])],
        examples=list(dict.fromkeys(filter(None, subjects)))[:_EXAMPLES],
    )
