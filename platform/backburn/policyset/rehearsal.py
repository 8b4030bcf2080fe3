"""Deciding with no log, for scenarios and backtests. It runs the same panel and the same folds."""

from collections import defaultdict
from collections.abc import Callable

from backburn.core import sharing
from backburn.core.ledger import Attachment
from backburn.core.outcomes import Finding
from backburn.core.policy import Request
from backburn.core.sharing import Shared
from backburn.core.verdicts import Verdict
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.runner import PolicyRunner


class Rehearsal:
    def __init__(self, policies: PolicySet, new_panel: Callable[[], PolicyRunner]) -> None:
        self.policies, self._new_panel = policies, new_panel
        self._shared: dict[str, Shared] = defaultdict(Shared)

    def panel(self, agent: str, attached: tuple[Attachment, ...] = ()) -> PolicyRunner:
        panel = self._new_panel()
        panel.seat(self.policies.for_tree(agent, attached), self.policies.catalogue)
        return panel

    async def judge(self, panel: PolicyRunner, request: Request) -> tuple[Request, list[Finding]]:
        return await panel.judge(
            request, {stream: self._shared[stream] for stream in panel.shared_streams(request)}
        )

    def share(
        self, request: Request, findings: list[Finding], verdict: Verdict, again: bool
    ) -> None:
        """Add to the wider state what a decision with this verdict would."""
        if self._shared:
            judgements = [(finding.ruling.name, finding.judgement) for finding in findings]
            for stream, events in sharing.additions(
                request, judgements, verdict, again, self._shared
            ).items():
                for event in events:
                    self._shared[stream].fold(event, request.at)
