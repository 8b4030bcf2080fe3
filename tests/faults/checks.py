"""What must be true of a history, whatever the faults. Each check yields what is wrong."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate

from tests.faults.client import REVOKE_PATH
from tests.faults.history import event_id, request_key
from tests.faults.model import counted_for, policies_by_version, verdicts_match_a_serial_fold
from tests.faults.read_models import read_models_match_the_log


def replies_are_expected(history):
    revoked = {e.body["id"]: e.first_sent for e in history.exchanges if e.path == REVOKE_PATH}
    for exchange in history.exchanges:
        expected = {None, 200, 503}
        if exchange.path.startswith("/v1/approvals/"):
            # Someone answered first, or a failover lost an ask that only a list had shown.
            expected |= {409, 404}
        elif exchange.path == REVOKE_PATH:
            expected |= {303, 404} if len(exchange.statuses) > 1 else {303}
        elif exchange.by in revoked and exchange.answered > revoked[exchange.by]:
            expected.add(401)
        if surprises := set(exchange.statuses) - expected:
            yield f"{exchange.by} got {surprises} from {exchange.path}, then {exchange.reply!s:.200}"


def the_log_is_in_order(history):
    heads = Counter()
    for position, event in enumerate(history.events):
        heads[event["stream"]] += 1
        if (event["position"], event["version"]) != (position, heads[event["stream"]]):
            yield f"{event['id']} is out of place, at position {event['position']}"
            return


def acknowledged_decisions_are_kept(history):
    stored = {d["id"]: (request_key(d), d["verdict"]) for d in history.of_type("decision")}
    for exchange in history.requests_to_decide:
        if exchange.is_acknowledged:
            id, told = exchange.reply["id"], (exchange.request_key, exchange.verdict)
            if stored.get(id) != told:
                yield f"{id} was acknowledged as {told}, and the log has {stored.get(id)}"


def acknowledged_changes_are_kept(history):
    answers = defaultdict(list)
    for event in history.of_type("approval.answered"):
        path = f"/v1/approvals/{event_id(event['stream'], event['approval'])}"
        answers[path].append((event["by"], event["decision"]))
    for exchange in history.exchanges:
        if exchange.path.startswith("/v1/approvals/") and exchange.is_acknowledged:
            told = exchange.by, exchange.body["decision"]
            if answers[exchange.path] != [told]:
                yield f"{exchange.path} acknowledged {told}, and the log has {answers[exchange.path]}"

    sources = {e["version"]: e["content"]["source"] for e in history.of_type("policies.activated")}
    activations = Counter(sources.values())
    for exchange in history.acknowledged("/v1/policies"):
        number = exchange.reply["number"]
        # An activation has no id, so each attempt at one may add a version.
        is_counted = 1 <= activations[exchange.body["source"]] <= len(exchange.statuses)
        if sources.get(number) != exchange.reply["source"] or not is_counted:
            yield f"policy version {number} is not in the log as it was acknowledged"

    revocations = _revocations(history)
    for exchange in history.acknowledged(REVOKE_PATH):
        if not (tokens := revocations[exchange.body["id"]]) or any(len(v) != 1 for v in tokens):
            yield f"the tokens of {exchange.body['id']} were not each revoked once: {tokens}"


def no_request_counts_twice(history):
    allowed = [d for d in history.of_type("decision") if d["verdict"] == "allow"]
    for key, times in Counter(map(request_key, allowed)).items():
        if times > 1:
            yield f"{key} was allowed {times} times"
    # A result that follows its call adds nothing.
    due = Counter(d["id"] for d in allowed if d.get("tool") == "pay" and "call" not in d)
    counted = Counter(event["decision"] for event in history.of_type("counted"))
    for id in (due - counted) + (counted - due):
        yield f"{id} is in its user's count {counted[id]} times, not {due[id]}"


def policies_were_current(history):
    first_sent = {}
    for exchange in sorted(history.requests_to_decide, key=lambda e: e.first_sent):
        first_sent.setdefault(exchange.request_key, exchange.first_sent)
    activations = sorted(history.acknowledged("/v1/policies"), key=lambda e: e.answered)
    times = [exchange.answered for exchange in activations]
    newest = list(accumulate((e.reply["number"] for e in activations), max, initial=0))
    versions = sorted(policies_by_version(history))
    for decision in history.of_type("decision"):
        id, used, key = decision["id"], decision["policy_set"], request_key(decision)
        if key not in first_sent:
            yield f"{id} decides a request that nobody sent"
        elif used < (due := newest[bisect_left(times, first_sent[key])]):
            yield f"{id} used policy version {used}, though {due} had been acknowledged"
        elif used != versions[bisect_left(versions, decision["control"] + 1) - 1]:
            yield f"{id} used policy version {used}, though it had read of a later one"


def no_limit_was_exceeded(history):
    versions, calls = policies_by_version(history), Counter()
    for decision in history.of_type("decision"):
        if (decision["kind"], decision["verdict"]) != ("call", "allow"):
            continue
        for name, policy in versions[decision["policy_set"]].items():
            if policy["use"] == "call_limit" and decision["tool"] in policy["with"]["tools"]:
                count = name, counted_for(decision, policy["with"])
                calls[count] += 1
                if calls[count] > policy["with"]["limit"]:
                    yield f"{decision['id']} is call {calls[count]} of {count}, past its limit"


def no_approval_was_collected_twice(history):
    collections = Counter(
        event_id(d["stream"], d["approval"]) for d in history.of_type("decision") if "approved" in d
    )
    for id, times in collections.items():
        if times > 1:
            yield f"approval {id} was collected {times} times"


def revoked_tokens_decided_nothing(history):
    revoked_at = {e.body["id"]: e.answered for e in history.acknowledged(REVOKE_PATH)}
    too_late = set()
    for exchange in history.requests_to_decide:
        if exchange.by in revoked_at:
            if exchange.first_sent > revoked_at[exchange.by]:
                too_late.add(exchange.request_key)
            if exchange.last_sent > revoked_at[exchange.by] and exchange.is_acknowledged:
                yield f"{exchange.by} was given {exchange.reply['id']} after being revoked"
    revocations = _revocations(history)
    for decision in history.of_type("decision"):
        tokens = revocations[decision["agent"]]
        knew = all(versions and versions[0] <= decision["control"] for versions in tokens)
        if knew or request_key(decision) in too_late:
            yield f"{decision['id']} was decided for {decision['agent']}, which had no live token"


def _revocations(history):
    """By name, for each of its tokens, the versions that revoked it."""
    by_id, by_name = defaultdict(list), defaultdict(list)
    for event in history.of_type("token.revoked"):
        by_id[event["token_id"]].append(event["version"])
    for event in history.of_type("token.created"):
        by_name[event["name"]].append(by_id[event["token_id"]])
    return by_name


CHECKS = [
    replies_are_expected,
    the_log_is_in_order,
    acknowledged_decisions_are_kept,
    acknowledged_changes_are_kept,
    no_request_counts_twice,
    verdicts_match_a_serial_fold,
    policies_were_current,
    no_limit_was_exceeded,
    no_approval_was_collected_twice,
    revoked_tokens_decided_nothing,
    read_models_match_the_log,
]
