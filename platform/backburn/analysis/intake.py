"""From an agent's body to a submission: its names are checked and its credentials masked."""

import os
import re
from collections.abc import Callable
from typing import Any

import msgspec

from backburn.analysis.credentials import may_hold_credentials
from backburn.analysis.masking import Masker
from backburn.core import jsons, limits, network
from backburn.core.bodies import Body, CallBody, PromptBody, ProposalBody, ResultBody, UsageBody
from backburn.core.errors import Invalid
from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.membership import ancestor_id
from backburn.core.records import Content, session_id
from backburn.core.session import request_key
from backburn.core.submissions import Submission

_NOT_IN_NAMES = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def admit(body: Body, agent: str, digest: Callable[[bytes], str]) -> tuple[Submission, Masker]:
    """Nothing after this sees a credential, except the masker that gives them back to the agent."""
    tool, workspace, cwd, by_person, is_error = "", "", "", False, False
    protected: list[str] = []
    checkouts: list[Json] = []
    during: str | None = None
    request_id: str | None
    payload: Json
    match body:
        case CallBody():
            request_id, tool, payload = body.call_id, body.tool, body.arguments
            workspace, cwd, protected = body.workspace, body.cwd, list(body.protected)
            during = body.during
            if body.checkouts:
                checkouts = jsons.loads(jsons.dumps(msgspec.to_builtins(body.checkouts)))
        case ResultBody():
            request_id, tool, payload = body.call_id, body.tool, body.result
            is_error = body.is_error
        case PromptBody():
            request_id, payload = body.prompt_id or os.urandom(12).hex(), body.text
            by_person, cwd = body.author == "person", body.cwd
        case UsageBody():
            request_id = body.usage_id or os.urandom(12).hex()
            payload = {
                name: getattr(body, name)
                for name in ("model", "cost", "input_tokens", "output_tokens")
            }
        case ProposalBody():
            request_id = body.proposal_id
            payload = {"name": body.name, "use": body.use, "with": body.parameters}
    family = [body.session, body.parent, *body.ancestors] if body.parent else [body.session]
    names: list[Any] = [body.user, request_id, tool, *family]
    all_names = " ".join(filter(None, names))
    if not all_names.isprintable() and (stray := _NOT_IN_NAMES.search(all_names)):
        raise Invalid(
            f"An id or a name holds U+{ord(stray[0]):04X}, a control character or lone surrogate."
        )
    if len(set(family)) < len(family) if body.parent else body.ancestors:
        raise Invalid("A session cannot be its own ancestor, and `ancestors` needs a `parent`.")
    session = session_id(agent, body.session)
    # Stored digests were made by this recipe, so it cannot change.
    described = [session, body.kind, tool, by_person, is_error, workspace, payload]
    if protected:
        described += [cwd, protected]
    elif cwd:
        described.append(cwd)
    if body.confined:  # so that an approval given for inside is never collected outside
        described.append({"confined": True})
    raw = jsons.canonical(described)
    request_digest = digest(raw)
    masker = Masker(digest, may_be_run=body.kind == "call")
    if may_hold_credentials(b"%b %b" % (raw, all_names.encode())):  # one search, for most requests
        names = masker.mask(names, all_names.encode())
        payload = masker.mask(payload, raw)
        workspace, cwd, protected = masker.mask([workspace, cwd, protected], raw)
    if checkouts:  # they are not in the digest, as a retry of one call may find them changed
        checkouts = masker.mask(checkouts, jsons.canonical(checkouts))
    user, request_id, tool, name, *elders = names
    request_id = request_id or request_digest
    site = None
    if body.confined and body.kind == "call" and tool in network.TOOLS:
        site = digest(jsons.canonical(["site", session, network.parse_call(tool, payload).site]))
    event = Decided(
        kind=body.kind,
        agent=agent,
        session=session,
        session_name=name,
        request_id=request_id,
        request_digest=request_digest,
        user=user,
        tool=tool,
        from_user=by_person,
        is_error=is_error,
        confined=body.confined,
        site=site,
        # The decider fills these in.
        verdict="deny",
        reason="",
        control=0,
        policy_set=0,
        judged=False,
    )
    content: Content = {"payload": payload}
    given = {"workspace": workspace, "cwd": cwd, "protected": protected, "checkouts": checkouts}
    content |= {key: value for key, value in given.items() if value}
    if body.confined and body.kind != "call" and (masked := masker.descriptions()):
        content["masked"] = masked
    lineage: tuple[tuple[str, str], ...] = ()
    if elders:
        ids = [ancestor_id(agent, elder, digest) for elder in family[1:]]
        lineage = tuple(zip(ids, elders, strict=True))
    key = request_key(session, body.kind, request_id)
    is_large = len(raw) > limits.LARGE_BYTES
    return Submission(event, content, key, lineage, is_large=is_large, during=during), masker
