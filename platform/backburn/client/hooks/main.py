"""backburn-hook CLIENT [--wait SECONDS] [--relay URL]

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
    from collections.abc import Callable

    from backburn.client.flows import Flow
    from backburn.client.hooks import Event

CLIENT_FILE = "~/.config/backburn/{}.json"  # one each, because a token names the session's agent
RELAY_TOKEN = "confined"  # the launcher of a confined command puts its own in place of this
_WAIT_SECONDS = 15  # with the grace, inside the shortest deadline that any client has by default
_GRACE_SECONDS = 10


def server_of(client: str) -> tuple[str, str]:
    """The file comes first: a project's own settings can change a hook's environment."""
    try:
        with open(os.path.expanduser(CLIENT_FILE.format(client)), "rb") as file:
            saved = json.load(file)
    except FileNotFoundError:
        return settings()
    return settings(saved["url"], saved["token"])


def _checkouts(arguments: object, cwd: str) -> tuple[Event, ...]:
    """Only a command that may push or post pays for asking Git. A confined push is seen as it is."""
    if not isinstance(arguments, dict):
        return ()
    given = [arguments[name] for name in ("command", "cmd", "chars") if arguments.get(name)]
    script = "\n".join(
        " ".join(map(str, each)) if isinstance(each, list) else str(each) for each in given
    )
    if not ("push" in script or "gh " in script):
        return ()
    from backburn.client.hooks import checkouts

    return checkouts.describe(script, arguments, cwd)


def _decide(client: str, event: Event, wait: float, relay: str | None) -> Event:
    dialect = DIALECTS[client]
    if not isinstance(event["hook_event_name"], str):
        raise TypeError("hook_event_name is not text")
    kind = dialect.kinds.get(event["hook_event_name"])
    if kind is None:
        return {}
    if kind == "batch":
        return dialect.end_batch(event)
    url, token = (relay, RELAY_TOKEN) if relay else server_of(client)
    lineage = (event["session_id"],) if event.get("agent_id") else ()
    talk = Conversation(session_of(event), Patience(4, 1, wait), lineage=lineage)
    tool, cwd = event.get("tool_name", "Bash"), event.get("cwd") or ""

    def decided(flow: Flow[Event]) -> Event:
        return drive(flow, lambda request: wire.send(url, token, request))

    if kind == "prompt":
        from backburn.client.hooks import authorship, submission

        persons = submission.persons_words(client, event)
        for text, author in authorship.parts(event["prompt"], persons):
            field, decision = "text", decided(talk.prompt(text, author, cwd))
            if field in decision:
                break
    elif kind == "call":
        call_id = event.get("tool_use_id") or new_id()
        workspace, protected = dialect.workspace(), dialect.moved_settings()
        checkouts = () if relay else _checkouts(event["tool_input"], cwd)
        flow = talk.call(call_id, tool, event["tool_input"], workspace, cwd, protected, checkouts)
        field, decision = "arguments", decided(flow)
        allowed = event | {"tool_input": decision.get(field, event["tool_input"])}
        dialect.note_allowed_call(allowed, tool, call_id)
    else:
        call_id = dialect.call_id_of_result(event, tool) or new_id()  # a new id is ungoverned
        result, is_error = dialect.result(event)
        field, decision = "result", decided(talk.result(call_id, tool, result, is_error=is_error))
    return dialect.rewrite(event, decision[field]) if field in decision else {}


def _out_of_time(*_: object) -> None:
    raise undecided("the server did not answer in time")


def answer(client: str, read_event: Callable[[], bytes], options: list[str]) -> str:
    """What to print, which is nothing if there is no objection. It never raises."""
    dialect = DIALECTS[client]
    event: Event = {}
    try:
        _signal.signal(_signal.SIGALRM, _out_of_time)
        _signal.alarm(_GRACE_SECONDS)
        event = {**json.loads(read_event())}
        given = dict(zip(options[::2], options[1::2], strict=True))
        wait = int(given.get("--wait", _WAIT_SECONDS))
        _signal.alarm(wait + _GRACE_SECONDS)
        output = _decide(client, event, wait, given.get("--relay"))
    except BaseException as error:
        if not isinstance(error, Blocked):
            error = undecided(f"the hook failed ({type(error).__name__}: {error})")
        known = str(event.get("hook_event_name")) in dialect.kinds
        output = dialect.deny(event if known else {}, str(error))
    _signal.alarm(0)
    if not output:
        return ""
    try:  # noqa: SIM105  # `contextlib` is one more import
        dialect.note_objection(event)
    except (KeyError, OSError):
        pass  # the objection must still be printed
    return json.dumps(output)


def main() -> None:
    client = "".join(sys.argv[1:2])
    if client not in DIALECTS:
        print(f"Usage: backburn-hook {'|'.join(DIALECTS)} [--wait SECONDS]", file=sys.stderr)
        sys.exit(2)
    if output := answer(client, sys.stdin.buffer.read, sys.argv[2:]):
        print(output, flush=True)
    os._exit(0)  # skips the interpreter's clean-up, a millisecond on every call
