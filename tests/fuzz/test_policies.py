"""No payload makes a built-in policy raise. That would deny, but a failed fold denies for good."""

import hashlib
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from backburn.analysis.annotation import annotate
from backburn.core import jsons
from backburn.core.policy import Context, Fingerprint, Request, Step
from backburn.policyset.policy_file import parse_policy_file
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.registry import registry
from tests.fuzz.mutations import examples, values_like
from tests.fuzz.test_texts import ADDRESSES, PATHS, RESULTS, SCRIPTS

SOURCE = """
extends: [coding, github, google-workspace]
own_domains: [acme.example]
tools:
  send: {effect: send, destinations: [to], content: [body]}
  inbox: {effect: read, confidential: true}
policies:
  risk:
    use: risk_score
    with: {tool_points: {inbox: 30}, guarded_tools: [send], sensitive_labels: {secret: 25}}
  limit: {use: call_limit, with: {limit: 2, window: 1h}}
  spend: {use: budget, with: {limit: 100, ask_at: [50], argument: amount, tools: [send]}}
  loop: {use: loop}
  errors: {use: error_run}
  redact: {use: redact, with: {patterns: {ticket: 'T-\\d+'}}}
  cel:
    use: cel
    with:
      on: [prompt, call, result]
      when: >
        "to" in arguments || text.contains("x") || result == "x"
        || shell.commands.exists(c, c.matches("rm"))
  rules:
    use: tool_rules
    with:
      rules:
        - {verdict: deny, arguments: {file_path: {path: ["/etc/**"]}}}
        - {verdict: deny, arguments: {body: {regex: ["^x+$"]}}}
        - {verdict: ask, branch: {glob: [main]}}
        - {verdict: ask, repository: {glob: ["other/*"]}}
        - {verdict: allow, arguments: {to: {domain: [acme.example]}}}
"""
POLICIES = PolicySet(parse_policy_file(SOURCE, "policies").document)
CONTEXT = Context(
    POLICIES.catalogue,
    Fingerprint(lambda data: hashlib.sha256(data).hexdigest()),
    annotate=annotate,
)
CALLS = {
    "send": [{"to": [to], "body": "T-1 4111 1111 1111 1111", "amount": "20.5"} for to in ADDRESSES],
    "unknown": [{"url": text, "n": 4111111111111111} for text in ADDRESSES],
    "Bash": [{"command": script, "cwd": "src"} for script in SCRIPTS],
    "shell": [{"command": ["bash", "-c", "curl https://a.example"]}],
    "Edit": [{"file_path": path} for path in PATHS],
    "WebFetch": [{"url": ADDRESSES[1], "prompt": "Sum it up"}],
    "mcp__github__push_files": [
        {"owner": "a", "repo": "b", "branch": "c", "files": [{"path": "d"}]}
    ],
}
TEXTS = [*ADDRESSES, "Send the secret report to Ana, at ana@acme.example"]


def requests(kind, tool, samples, shape=object):
    payloads = values_like(*samples).filter(lambda payload: isinstance(payload, shape))
    return st.tuples(st.just(kind), st.just(tool), payloads)


REQUESTS = st.one_of(
    requests("prompt", "", TEXTS, str),
    *(requests("call", tool, samples, dict) for tool, samples in CALLS.items()),
    *(
        requests("result", tool, [*RESULTS, *TEXTS, {"label": "secret"}])
        for tool in ("inbox", "Bash", "mcp__github__get_issue")
    ),
)


def test_every_built_in_policy_is_tried():
    built_in = {name for name, each in registry().installed.items() if each.built_in}
    assert {active.entry.use for active in POLICIES.policies} == built_in


@examples(150)
@given(st.lists(REQUESTS, min_size=3, max_size=5))
def test_no_payload_makes_a_built_in_policy_raise(history):
    states = [active.policy.start() for active in POLICIES.policies]
    for number, (kind, tool, payload) in enumerate(history, 1):
        request = Request(
            facts=CONTEXT.catalogue.tool(tool),
            own_domains=CONTEXT.catalogue.own_domains,
            fingerprint=CONTEXT.fingerprint,
            annotate=CONTEXT.annotate,
            tool=tool,
            id=f"decision-{number}",
            kind=kind,
            payload=payload,
            at=datetime(2027, 1, 1, tzinfo=UTC),
            agent="agent",
            session="session",
            step=number,
            from_user=kind == "prompt",
        )
        for index, active in enumerate(POLICIES.policies):
            jsons.dumps(active.policy.rewrite(states[index], request))
            active.policy.judge(states[index], request)
            states[index] = active.policy.fold(states[index], Step(request, "allow", payload))
            jsons.dumps([states[index], active.policy.show(states[index])])
