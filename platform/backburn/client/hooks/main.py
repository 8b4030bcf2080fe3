"""backburn-hook CLIENT [--wait SECONDS]

A client carries on when its hook crashes or is late, so whatever happens here, a denial is printed
in good time and the exit code is 0.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum` tables
import json
import os
import sys

from backburn.client.errors import Blocked
from backburn.client.hooks import wire
from backburn.client.hooks.dialects import DIALECTS, session_of
from backburn.client.protocol import Conversation, Patience, drive, new_id, settings, undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backburn.client.hooks.dialects import Event

CLIENT_FILE = "~/.config/backburn/{}.json"  # one each, because a token names the session's agent
_WAIT_SECONDS = 15  # with the grace, inside the shortest deadline that any client has by default
_GRACE_SECONDS = 10


def _server(client: str) -> tuple[str, str]:
    """The file comes first: a project's own settings can change a hook's environment."""
    try:
        with open(os.path.expanduser(CLIENT_FILE.format(client)), "rb") as file:
            saved = json.load(file)
    except FileNotFoundError:
        return settings()
    return settings(saved["url"], saved["token"])


def _decide(client: str, event: Event, wait: float) -> Event:
    dialect = DIALECTS[client]
    kind = dialect.kinds.get(event["hook_event_name"])
    if kind is None:
        return {}
    if kind == "batch":
        return dialect.end_batch(event)
    url, token = _server(client)
    lineage = (event["session_id"],) if event.get("agent_id") else ()
    talk = Conversation(session_of(event), Patience(4, 1, wait), lineage=lineage)
    tool = event.get("tool_name", "Bash")
    if kind == "prompt":
        author = "person" if event.get("source", "user") == "user" else "model"
        field, flow = "text", talk.prompt(event["prompt"], author)
    elif kind == "call":
        call_id = event.get("tool_use_id") or new_id()
        workspace = os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or ""
        field, flow = "arguments", talk.call(call_id, tool, event["tool_input"], workspace)
    else:
        call_id = dialect.call_id_of_result(event, tool) or new_id()  # a new id is ungoverned
        field, flow = "result", talk.result(call_id, tool, *dialect.result(event))
    decision = drive(flow, lambda request: wire.send(url, token, request))
    if kind == "call":
        dialect.note_allowed_call(event, tool, call_id)
    return dialect.rewrite(event, decision[field]) if field in decision else {}


def _out_of_time(*_: object) -> None:
    raise undecided("the server did not answer in time")


def main() -> None:
    dialect = DIALECTS.get("".join(sys.argv[1:2]))
    if dialect is None:
        print(f"Usage: backburn-hook {'|'.join(DIALECTS)} [--wait SECONDS]", file=sys.stderr)
        sys.exit(2)
    event: Event = {}
    try:
        _signal.signal(_signal.SIGALRM, _out_of_time)
        _signal.alarm(_GRACE_SECONDS)
        event = {**json.loads(sys.stdin.buffer.read())}
        wait = int(sys.argv[3]) if sys.argv[2:3] == ["--wait"] else _WAIT_SECONDS
        _signal.alarm(wait + _GRACE_SECONDS)
        output = _decide(sys.argv[1], event, wait)
    except BaseException as error:
        why = (
            error
            if isinstance(error, Blocked)
            else undecided(f"the hook failed ({type(error).__name__}: {error})")
        )
        known = str(event.get("hook_event_name")) in dialect.kinds
        output = dialect.deny(event if known else {}, str(why))
    _signal.alarm(0)
    if output:
        print(json.dumps(output), flush=True)
        dialect.note_objection(event)
    os._exit(0)  # skips the interpreter's clean-up, a millisecond on every call
