"""One session tree's policies with their states: folding steps in, and judging a request."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from backburn.analysis.annotation import annotate
from backburn.core import jsons
from backburn.core.catalogue import Catalogue
from backburn.core.events import SessionErased
from backburn.core.jsons import Json
from backburn.core.outcomes import Finding, Findings
from backburn.core.policy import Context, Fingerprint, Request, State, Step
from backburn.core.records import Entry
from backburn.core.shared import (
    Needs,
    SharedState,
    earlier_streams,
    inherited,
    scope_stream,
    store_items,
    store_stream,
)
from backburn.core.submissions import step_of
from backburn.policyset import policy_calls
from backburn.policyset.findings import after_recall, as_failure, denial_for, finding_of
from backburn.policyset.isolation import PolicyFailure, PolicyTimeout, Workers
from backburn.policyset.policy_set import ActivePolicy
from backburn.policyset.policy_state import PolicyState
from backburn.policyset.recall import Recall

_STALL_SECONDS, _STALLS_APART_SECONDS = 0.1, 60
_NO_CONTEXT = Context(Catalogue(), Fingerprint())


class PolicyRunner:
    def __init__(
        self, workers: Workers, digest: Callable[[bytes], str], protected: tuple[str, ...] = ()
    ) -> None:
        self._workers, self._digest, self._protected = workers, digest, protected
        self.states: list[PolicyState] = []
        self._others: list[PolicyState] = []
        self._rewriters: list[PolicyState] = []
        self._wide: list[PolicyState] = []
        self._stateful: tuple[tuple[str, str], ...] = ()
        self._judged: Request | None = None
        self.context = _NO_CONTEXT
        self.keeps_stalling, self._stalled_at = False, -math.inf

    def set_policies(
        self, policies: list[ActivePolicy], catalogue: Catalogue, *, keep_others: bool = False
    ) -> None:
        """Change the policies. Those that stay keep their state; new ones start from nothing.

        With `keep_others`, those that go keep theirs too, for when their agent next acts.
        """
        judging = [p.policy for p in policies if p.policy and not p.shadow]
        allowed = [policy.allowed_effects() for policy in judging if policy.judges_commands]
        named = [policy.allowed_commands() for policy in judging if policy.judges_commands]
        self.context = Context(
            catalogue,
            Fingerprint(self._digest),
            self._protected,
            annotate,
            is_network_judged=any(policy.judges_network for policy in judging),
            are_commands_judged=bool(allowed),
            allowed_effects=frozenset.intersection(*allowed) if allowed else frozenset(),
            allowed_commands=frozenset.intersection(*named) if named else frozenset(),
        )
        self._judged = None  # it has what the last catalogue said of its tool
        old = {folded.policy.key: folded for folded in self._others + self.states}
        self.states = [
            replace(old.pop(p.key), policy=p) if p.key in old else PolicyState(p) for p in policies
        ]
        self._others = list(old.values()) if keep_others else []
        self._wide = [folded for folded in self.states if folded.policy.counting]
        enforced = [s.policy for s in self.states if s.needs_history and not s.policy.shadow]
        self._stateful = tuple([(policy.name, policy.entry.use) for policy in enforced])
        # By name, so that the order of a file never changes what is released.
        self._rewriters = sorted(
            [s for s in self.states if s.policy.rewrites], key=lambda s: s.policy.name
        )

    @property
    def folded_by_all(self) -> int:
        return min(folded.version for folded in self.states)

    def states_at(self, version: int) -> dict[str, State]:
        """The states that have folded exactly this much, by their policies' keys, for a snapshot."""
        return {
            folded.policy.key: folded.state
            for folded in self.states
            if folded.version == version and folded.state is not policy_calls.Unstarted
        }

    def adopt(self, version: int, states: dict[str, State]) -> None:
        """Take a snapshot's states in place of any that are behind it."""
        for folded in self.states:
            if folded.version < version and folded.policy.key in states:
                folded.state, folded.version = states[folded.policy.key], version

    def shared_streams(self, request: Request) -> list[str]:
        """The wider state that this request needs, in the order in which to lock it. Usually none."""
        if not (self._wide or request.facts.store):
            return []
        return sorted(filter(None, [*self.count_needs(request), store_stream(request)]))

    def count_needs(self, request: Request) -> dict[str, Needs]:
        """What this request will read of wider counts, by stream."""
        needs: dict[str, Needs] = {}
        for folded in self._wide:
            if (scope := folded.policy.shares(request)) and (counting := folded.policy.counting):
                stream = scope_stream(scope, request)
                needs.setdefault(stream, Needs({}, earlier_streams(scope, request)))
                needs[stream].windows[folded.policy.name] = counting.window.total_seconds()
        return needs

    async def fold_step(self, step: Step) -> None:
        """For a backtest, which has no stream to fold again after a failure."""
        for folded in self.states:
            try:
                folded.state = await self._call(folded, policy_calls.fold, [step])
            except Exception as error:
                folded.failure = folded.failure or as_failure(error)

    async def fold(self, page: list[Entry]) -> None:
        """Fold consecutive events into every state that they continue."""
        first, last = page[0].record.version, page[-1].record.version
        judged, self._judged = self._judged, None
        for entry in page:
            if type(entry.record.event) is SessionErased:
                for folded in self.states:
                    folded.resume_after(entry)
        steps_from: dict[int, list[Step]] = {}
        for folded in self.states:
            if folded.failure or not first - 1 <= folded.version < last:
                continue
            try:
                start = folded.version - first + 1
                if start not in steps_from:
                    steps_from[start] = [
                        step
                        for entry in page[start:]
                        if (step := step_of(entry, self.context, judged))
                    ]
                if steps := steps_from[start]:
                    try:
                        folded.state = await self._call(folded, policy_calls.fold, steps)
                    except PolicyTimeout:
                        if len(steps) == 1:
                            raise
                        await self._fold_singly(folded, steps)
                folded.version = last
            except Exception as error:
                # The state may be half changed, so the next request folds it again from the start.
                folded.start_again(0, as_failure(error))

    async def _fold_singly(self, folded: PolicyState, steps: list[Step]) -> None:
        """The deadline is for one step. A slow but sound policy must get through a long history."""
        for step in steps:
            folded.state = await self._call(folded, policy_calls.fold, [step])

    async def judge(
        self, request: Request, shared: dict[str, SharedState], recall: Recall
    ) -> Findings:
        """Apply the rewrites, then have every policy judge the rewritten request."""
        as_sent, rewrote, failed = request.payload, set(), {}
        for folded in self._rewriters:
            try:
                payload = await self._call(folded, policy_calls.rewrite, request)
            except Exception as error:
                failed[folded.policy] = error
                continue
            if not jsons.are_equal(payload, request.payload):
                request = request if folded.policy.shadow else replace(request, payload=payload)
                rewrote.add(folded.policy)
        if shared and (store := store_stream(request)):
            items = request.store_items  # a result has its call's
            if request.kind == "call":
                items = store_items(request, self._digest)
            is_read = request.facts.effect in ("read", "fetch")
            labels = inherited(shared[store], items) if is_read else ()
            request = replace(request, store_items=items, inherited=labels)
        findings, self._judged = [], request
        for folded in self.states:
            policy = folded.policy
            if failed and policy in failed:
                findings.append(denial_for(policy, failed[policy]))
                continue
            finding = await self._find(folded, request, shared, rewrote=policy in rewrote)
            judgement = finding.judgement
            if judgement.verdict == "ask":
                # Outside `_find`, as a database that fails is no failure of the policy.
                known = await recall.known(request, judgement, policy.rule)
                if known:
                    knowing = request.with_known(frozenset(known))
                    second = await self._find(folded, knowing, shared, rewrote=policy in rewrote)
                    finding = after_recall(finding, second, tuple(known.values()))
            findings.append(finding)
        shown = None
        if request.payload is not as_sent:
            shown = self._digest(jsons.canonical(request.payload))
        return Findings(
            request, findings, shown, shared, self._stateful, tuple(recall.read.values())
        )

    async def _find(
        self,
        folded: PolicyState,
        request: Request,
        shared: dict[str, SharedState],
        *,
        rewrote: bool,
    ) -> Finding:
        policy = folded.policy
        try:
            if policy.counting and (scope := policy.shares(request)):
                counts = shared[scope_stream(scope, request)]
                tallies = counts.all_tallies(earlier_streams(scope, request))
                request = request.with_counts(policy.name, tallies)
            judgement = await self._call(folded, policy_calls.judge, request)
            if judgement.verdict == "ask":
                judgement = policy.answerable(judgement, request)
            return finding_of(policy, judgement, self._digest, rewrote=rewrote)
        except Exception as error:
            return denial_for(policy, error)

    async def show(self) -> dict[str, Json]:
        shown = {}
        for folded in self.states:
            try:
                # A copy, because the state goes on changing.
                shown[folded.policy.name] = jsons.loads(
                    jsons.dumps(await self._call(folded, policy_calls.show))
                )
            except Exception as error:
                shown[folded.policy.name] = {"error": as_failure(error).summary}
        return shown

    async def _call(
        self, folded: PolicyState, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        active = folded.policy
        if active.policy is None:
            raise PolicyFailure("it cannot be loaded on this server", active.problem)
        if folded.failure:
            raise PolicyFailure(
                f"while folding the history, {folded.failure.summary}", folded.failure.detail
            )
        if active.built_in:
            began = perf_counter()
            value = function(active.policy, folded.state, *arguments)
            if perf_counter() - began > _STALL_SECONDS:
                # Once may have been the machine's doing.
                self.keeps_stalling |= began - self._stalled_at < _STALLS_APART_SECONDS
                self._stalled_at = began
            return value
        seconds = active.entry.deadline.total_seconds()
        return await self._workers.call(
            active.entry.use, seconds, function, active.policy, folded.state, *arguments
        )
