"""What has to happen in a run for its checks to mean anything."""

from collections import Counter

from tests.faults.client import REVOKE_PATH
from tests.faults.workload import LONG_TREE_EVENTS


def occurrences(history):
    decisions, requests = history.of_type("decision"), history.requests_to_decide
    verdicts = Counter(decision["verdict"] for decision in decisions)
    lengths = Counter(event["stream"] for event in history.events)
    collected = [d for d in decisions if "approved" in d and d["verdict"] == "allow"]
    collected_ids = {decision["id"] for decision in collected}
    held = [e for e in requests if "wait" in e.body and e.is_acknowledged]
    return {
        "allows": verdicts["allow"],
        "denies": verdicts["deny"],
        "asks": verdicts["ask"],
        "collections": len(collected),
        "collections under a new id": sum("again" not in decision for decision in collected),
        "held asks released": sum(exchange.reply["id"] in collected_ids for exchange in held),
        "decisions retried": sum(len(exchange.statuses) > 1 for exchange in requests),
        "policy changes": len(history.acknowledged("/v1/policies")),
        "revocations": len(history.acknowledged(REVOKE_PATH)),
        "large results": sum(decision["content"] is None for decision in decisions),
        "long trees": sum(length >= LONG_TREE_EVENTS for length in lengths.values()),
        **_denials_by_policy(decisions),
    }


def _denials_by_policy(decisions):
    # The long trees are past every limit for good, so they would hide a workload that reached none.
    fresh = [d for d in decisions if d["session_name"].startswith("tree-")]
    halves = fresh[: len(fresh) // 2], fresh[len(fresh) // 2 :]
    denials = [
        Counter(r["name"] for d in half for r in d.get("policies", ()) if r["verdict"] == "deny")
        for half in halves
    ]
    return {
        "denials by risk_denies": sum(half["risk_denies"] for half in denials),
        **{
            f"denials by {limit} in the quieter half": min(half[limit] for half in denials)
            for limit in ("session_limit", "user_limit")
        },
    }


def the_run_was_not_vacuous(history):
    return (f"there were no {what}" for what, count in occurrences(history).items() if not count)
