"""Whether a card, or a grant that came of one, still answers what the policies ask now."""

from msgspec.structs import replace

from backburn.core.approvals import Approval
from backburn.core.control import Control
from backburn.core.events import Ruling
from backburn.core.grants import Grant
from backburn.core.past import Past


def changed_asks(
    control: Control, past: Past, card: Approval | Grant
) -> tuple[list[Ruling], list[Ruling]]:
    """Its asks whose policy has been edited since, and those whose policy is no longer enforced.

    A change to the tool's own entry edits them all. The rest of the catalogue is of no account, and
    nor is an upgrade of the packs: whatever more that holds is a topic that was not on the card.
    """
    if card.policy_set == control.policy_set:
        return [], []
    first, last = past.terms_at(card.policy_set), past.terms_at(control.policy_set)
    gone = [a for a in card.asks if a.name in first.policies and a.name not in last.policies]
    edited: set[str] = set()
    for start, end in _between_upgrades(control, card.policy_set):
        before, after = past.terms_at(start), past.terms_at(end)
        is_redefined = before.catalogue.tool(card.tool) != after.catalogue.tool(card.tool)
        for ask in card.asks:
            if is_redefined or before.policies.get(ask.name) != after.policies.get(ask.name):
                edited.add(ask.name)
    return [ask for ask in card.asks if ask.name in edited and ask not in gone], gone


def _between_upgrades(control: Control, since: int) -> list[tuple[int, int]]:
    """The first and last version of each run of people's edits."""
    runs = [(since, since)]
    for version, (_, activated) in control.policy_history.items():
        if version > since and activated.origin == "upgrade":
            runs.append((version, version))
        elif version > since:
            runs[-1] = runs[-1][0], version
    return [(start, end) for start, end in runs if start != end]


def without_edited_asks(control: Control, past: Past, approval: Approval) -> Approval:
    """An approval does not answer a policy that was edited after its card was made."""
    edited, _ = changed_asks(control, past, approval)
    return replace(approval, asks=tuple(ask for ask in approval.asks if ask not in edited))
