"""What a run did and found."""

from dataclasses import dataclass
from statistics import median

from tests.faults.coverage import occurrences
from tests.faults.history import History

_EXAMPLES = 3


@dataclass
class Fault:
    kind: str
    seconds_broken: float
    """From its start until whatever was killed was running again."""
    seconds_to_recover: float
    """From then until every server had decided a new request."""


@dataclass
class Report:
    faults: list[Fault]
    history: History
    longest_wait: tuple[float, str]
    problems: dict[str, list[str]]
    """By check, for those that failed."""

    def __str__(self):
        exchanges = self.history.exchanges
        retries = sum(len(exchange.statuses) - 1 for exchange in exchanges)
        decisions = len(self.history.of_type("decision"))
        lines = [f"{'':<24}{'faults':>6}  seconds to recover, median and worst"]
        lines.append(f"{'':<30}{'from the fault':>16}{'from its repair':>18}")
        for kind in sorted({fault.kind for fault in self.faults}):
            lines.append(_row(kind, [fault for fault in self.faults if fault.kind == kind]))
        lines += [
            _row("all", self.faults),
            f"{len(exchanges):,} requests, {retries:,} retries, {decisions:,} decisions",
            "The longest wait for an answer or a 503 was {:.1f} s, at {}".format(
                *self.longest_wait
            ),
            ", ".join(f"{count:,} {what}" for what, count in occurrences(self.history).items()),
        ]
        for check, problems in self.problems.items():
            lines.append(f"FAILED {check} ({len(problems):,})")
            lines += [f"    {problem}" for problem in problems[:_EXAMPLES]]
        return "\n".join(lines if self.problems else [*lines, "Every check passed."])


def _row(name, faults):
    whole = [fault.seconds_broken + fault.seconds_to_recover for fault in faults]
    after = [fault.seconds_to_recover for fault in faults]
    return (
        f"{name:<24}{len(faults):>6}"
        f"{median(whole):>10.2f}{max(whole):>6.2f}{median(after):>12.2f}{max(after):>6.2f}"
    )
