"""One session tree's policies with their states: folding steps in, and judging a request."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from backburn.analysis.annotation import annotate
from backburn.core import jsons, sharing
from backburn.core.catalogue import Catalogue
from backburn.core.events import Ruling, SessionErased
from backburn.core.jsons import Json
from backburn.core.outcomes import Finding
from backburn.core.policy import Context, Fingerprint, Request, Step
from backburn.core.records import Entry
from backburn.core.sharing import Shared
from backburn.core.submissions import step_of
from backburn.core.verdicts import Judgement
from backburn.policyset import policy_calls
from backburn.policyset.policy_set import ActivePolicy
from backburn.policyset.policy_state import PolicyState
from backburn.policyset.workers import PolicyFailure, PolicyTimeout, Workers

_STALL_SECONDS, _STALLS_APART_SECONDS = 0.1, 60
_NO_CONTEXT = Context(Catalogue(), Fingerprint())


class PolicyRunner:
    __slots__ = (
        "_digest",
        "_others",
        "_protected",
        "_rewriters",
        "_stalled_at",
        "_wide",
        "_workers",
        "context",
        "keeps_stalling",
        "seats",
    )

    def __init__(
        self, workers: Workers, digest: Callable[[bytes], str], protected: tuple[str, ...] = ()
    ) -> None:
        self._workers, self._digest, self._protected = workers, digest, protected
        self.seats: list[PolicyState] = []
        self._others: list[PolicyState] = []
        self._rewriters: list[PolicyState] = []
        self._wide: list[PolicyState] = []
        self.context = _NO_CONTEXT
        self.keeps_stalling, self._stalled_at = False, -math.inf

    def seat(
        self, policies: list[ActivePolicy], catalogue: Catalogue, *, keep_others: bool = False
    ) -> None:
        """Change the policies. Those that stay keep their state; new ones start from nothing.

        With `keep_others`, those that go keep theirs too, for when their agent next acts.
        """
        self.context = Context(catalogue, Fingerprint(self._digest), self._protected, annotate)
        old = {seat.policy.key: seat for seat in self._others + self.seats}
        self.seats = [
            replace(old.pop(p.key), policy=p) if p.key in old else PolicyState(p) for p in policies
        ]
        self._others = list(old.values()) if keep_others else []
        self._wide = [seat for seat in self.seats if seat.policy.is_wide]
        # By name, so that the order of a file never changes what is released.
        self._rewriters = sorted(
            [s for s in self.seats if s.policy.rewrites], key=lambda s: s.policy.name
        )

    def shared_streams(self, request: Request) -> list[str]:
        """The wider state that this request needs, in the order in which to lock it. Usually none."""
        if not (self._wide or request.facts.store):
            return []
        return sorted(filter(None, [*self.count_needs(request), sharing.store_stream(request)]))

    def count_needs(self, request: Request) -> dict[str, sharing.Needs]:
        """What this request will read of wider counts, by stream."""
        needs: dict[str, sharing.Needs] = {}
        for seat in self._wide:
            if (scope := seat.policy.shares(request)) and (counting := seat.policy.counting):
                stream = sharing.scope_stream(scope, request)
                needs.setdefault(stream, sharing.Needs({}, sharing.earlier_streams(scope, request)))
                needs[stream].windows[seat.policy.name] = counting.window.total_seconds()
        return needs

    async def fold_step(self, step: Step) -> None:
        """For a rehearsal, which has no stream to fold again after a failure."""
        for seat in self.seats:
            try:
                seat.state = await self._call(seat, policy_calls.fold, [step])
            except Exception as error:
                seat.failure = seat.failure or _failure(error)

    async def fold(self, page: list[Entry]) -> None:
        """Fold consecutive events into every state that they continue."""
        first, last = page[0].record.version, page[-1].record.version
        for entry in page:
            if type(entry.record.event) is SessionErased:
                for seat in self.seats:
                    seat.resume_after(entry)
        steps_from: dict[int, list[Step]] = {}
        for seat in self.seats:
            if seat.failure or not first - 1 <= seat.version < last:
                continue
            try:
                start = seat.version - first + 1
                if start not in steps_from:
                    steps_from[start] = [
                        step for entry in page[start:] if (step := step_of(entry, self.context))
                    ]
                if steps := steps_from[start]:
                    try:
                        seat.state = await self._call(seat, policy_calls.fold, steps)
                    except PolicyTimeout:
                        if len(steps) == 1:
                            raise
                        await self._fold_singly(seat, steps)
                seat.version = last
            except Exception as error:
                # The state may be half changed, so the next request folds it again from the start.
                seat.state, seat.version, seat.failure = policy_calls.Unstarted, 0, _failure(error)

    async def _fold_singly(self, seat: PolicyState, steps: list[Step]) -> None:
        """The deadline is for one step. A slow but sound policy must get through a long history."""
        for step in steps:
            seat.state = await self._call(seat, policy_calls.fold, [step])

    async def judge(
        self, request: Request, shared: dict[str, Shared]
    ) -> tuple[Request, list[Finding]]:
        """Apply the rewrites, then have every policy judge the rewritten request."""
        rewrote, failed = set(), {}
        for seat in self._rewriters:
            try:
                payload = await self._call(seat, policy_calls.rewrite, request)
            except Exception as error:
                failed[seat.policy] = _failure(error)
                continue
            if payload is not request.payload and jsons.canonical(payload) != jsons.canonical(
                request.payload
            ):
                request = request if seat.policy.shadow else replace(request, payload=payload)
                rewrote.add(seat.policy)
        if shared and (store := sharing.store_stream(request)):
            items = (
                sharing.store_items(request, self._digest)
                if request.kind == "call"
                else request.store_items
            )
            is_read = request.facts.effect in ("read", "fetch")
            request = replace(
                request,
                store_items=items,
                inherited=sharing.inherited(shared[store], items) if is_read else (),
            )
        findings = []
        for seat in self.seats:
            try:
                if failed and seat.policy in failed:
                    raise failed[seat.policy]
                asked = request
                if seat.policy.is_wide and (scope := seat.policy.shares(request)):
                    counts = shared[sharing.scope_stream(scope, request)]
                    tallies = counts.all_tallies(sharing.earlier_streams(scope, request))
                    asked = replace(request, shared=(seat.policy.name, tallies))
                judgement = await self._call(seat, policy_calls.judge, asked)
                if judgement.verdict == "ask":
                    judgement = seat.policy.answerable(judgement, request)
                findings.append(self._finding(seat.policy, judgement, seat.policy in rewrote))
            except Exception as error:
                findings.append(_failed(seat.policy, _failure(error)))
        return request, findings

    async def show(self) -> dict[str, Json]:
        shown = {}
        for seat in self.seats:
            try:
                # A copy, because the state goes on changing.
                shown[seat.policy.name] = jsons.loads(
                    jsons.dumps(await self._call(seat, policy_calls.show))
                )
            except Exception as error:
                shown[seat.policy.name] = {"error": _failure(error).summary}
        return shown

    async def _call(self, seat: PolicyState, function: Callable[..., Any], *arguments: Any) -> Any:
        active = seat.policy
        if active.policy is None:
            raise PolicyFailure("it cannot be loaded on this server", active.problem)
        if seat.failure:
            raise PolicyFailure(
                f"while folding the history, {seat.failure.summary}", seat.failure.detail
            )
        if active.built_in:
            began = perf_counter()
            value = function(active.policy, seat.state, *arguments)
            if perf_counter() - began > _STALL_SECONDS:
                # Once may have been the machine's doing.
                self.keeps_stalling |= began - self._stalled_at < _STALLS_APART_SECONDS
                self._stalled_at = began
            return value
        seconds = active.entry.deadline.total_seconds()
        return await self._workers.call(
            active.entry.use, seconds, function, active.policy, seat.state, *arguments
        )

    def _finding(self, policy: ActivePolicy, judgement: Judgement, rewrote: bool) -> Finding:
        verdict = judgement.verdict
        if policy.shadow:
            judgement = replace(judgement, labels=())  # other policies would read them
        if policy.is_attached and judgement.reason:
            # Its reason may quote its parameters, which an agent chose, so it is kept as content.
            detail = f"{judgement.reason} {judgement.detail}".strip()
            reason = "" if verdict == "allow" else "This was added to the session, and objects."
            judgement = replace(judgement, reason=reason, detail=detail)
        if verdict == "allow":
            return Finding(
                Ruling(
                    policy.name,
                    policy.version,
                    verdict,
                    judgement.reason,
                    False,
                    rewrote,
                    policy.shadow,
                ),
                judgement,
            )
        ruling = Ruling(
            policy.name,
            policy.version,
            verdict,
            judgement.reason or "It gave no reason.",
            rewrote=rewrote,
            shadow=policy.shadow,
            topics=tuple(
                sorted({self._digest(jsons.dumps(topic))[:16] for topic in judgement.topics})
            ),
            rule=policy.rule if verdict == "ask" else None,
        )
        return Finding(ruling, judgement, policy.entry.approval.timeout)


def _failure(error: Exception) -> PolicyFailure:
    if isinstance(error, PolicyFailure):
        return error
    return PolicyFailure(f"it raised {type(error).__name__}", str(error))


def _failed(policy: ActivePolicy, failure: PolicyFailure) -> Finding:
    """Whatever goes wrong in a policy becomes a denial here, and only here."""
    reason = f"The policy failed with an error: {failure.summary}."
    ruling = Ruling(policy.name, policy.version, "deny", reason, error=True, shadow=policy.shadow)
    return Finding(ruling, Judgement("deny", reason, failure.detail))
