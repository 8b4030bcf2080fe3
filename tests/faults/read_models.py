"""The rows that the read models should have, worked out from the log alone."""

from collections import Counter, defaultdict

_SPANS = (60, 3600, 86400)


def read_models_match_the_log(history):
    for table, rows_for in _EXPECTED.items():
        expected, stored = rows_for(history), history.read_models[table]
        yield from (f"{table} lacks {row}" for row in expected - stored)
        yield from (f"{table} should not have {row}" for row in stored - expected)


def _decisions(history):
    return {
        (
            d["position"],
            d["stream"],
            d["version"],
            d["agent"],
            d["kind"],
            d.get("tool", ""),
            d["verdict"],
        )
        for d in history.of_type("decision")
    }


def _approvals(history):
    asks = [d for d in history.of_type("decision") if "expires_at" in d]
    statuses = {(ask["stream"], ask["version"]): "pending" for ask in asks}
    for answer in history.of_type("approval.answered"):
        statuses[answer["stream"], answer["approval"]] = answer["status"]
    for decision in history.of_type("decision"):
        key = decision["stream"], decision.get("approval")
        if key in statuses and decision["verdict"] != "ask":
            statuses[key] = "approved" if decision["verdict"] == "allow" else "denied"
        elif statuses.get(key) == "pending" and "expires_at" in decision:
            statuses[key] = "expired"  # a new card took its place
    return {(*key, status) for key, status in statuses.items()}


def _sessions(history):
    trees = defaultdict(Counter)
    for opened in history.of_type("session.opened"):
        trees[opened["stream"]]["members"] += "parent" in opened
    for decision in history.of_type("decision"):
        trees[decision["stream"]].update(["decisions", decision["verdict"]])
    for stream, _, status in _approvals(history):
        trees[stream][status] += 1
    return {(s, n["members"], n["decisions"], n["deny"], n["pending"]) for s, n in trees.items()}


def _decision_counts(history):
    verdicts = Counter(decision["verdict"] for decision in history.of_type("decision"))
    return {(span, *count) for span in _SPANS for count in verdicts.items()}


def _policy_counts(history):
    outcomes = Counter(
        (ruling["name"], "overruled" if "cleared_by" in ruling else ruling["verdict"])
        for decision in history.of_type("decision")
        for ruling in decision.get("policies", ())
        if ruling["verdict"] == "deny"
        or (ruling["verdict"] == "ask" and ("cleared_by" in ruling or "again" not in decision))
    )
    return {(*outcome, count) for outcome, count in outcomes.items()}


_EXPECTED = {
    "decisions": _decisions,
    "approvals": _approvals,
    "sessions": _sessions,
    "decision_counts": _decision_counts,
    "policy_counts": _policy_counts,
}
