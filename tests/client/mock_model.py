"""A scripted model on loopback that speaks Anthropic's, OpenAI's and Google's streaming APIs.

A script maps a phrase to turns. A request takes the next turn of the last phrase that its user's
messages hold, so a sub-agent has turns of its own. A turn is a text, a `Call` or a list of calls.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.running import new_id


class Call:
    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments, self.id = tool, arguments, f"call_{new_id()}"


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.fetched = {}, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def heard(self):
        """Everything that any request showed the model."""
        return json.dumps(self.requests)

    def next_turn(self, request):
        self.requests.append(request)
        said = "".join(_user_texts(request))
        phrases = [phrase for phrase in self.script if phrase in said]
        # A request with no tools, or with a set format, is the client's own, as for a title.
        is_work = offered(request) and "format" not in request.get("text", {})
        turns = self.script[phrases[-1]] if phrases and is_work else []
        turn = turns.pop(0) if turns else "Done."
        turn = turn(request) if callable(turn) else turn
        return [turn] if isinstance(turn, Call) else turn


def offered(request):
    """The names of the tools that a request offers."""

    def names(tools, namespace=""):
        for tool in tools:
            if inner := tool.get("functionDeclarations") or tool.get("tools"):
                yield from names(inner, f"{tool['name']}." if "name" in tool else "")
            elif "name" in tool:  # the others are run by the provider
                yield namespace + tool["name"]

    holders = [request, *request.get("input", [])]
    return {name for holder in holders for name in names(holder.get("tools", []))}


def _user_texts(request):
    for message in request.get("messages") or request.get("input") or request.get("contents", []):
        parts = message.get("content") or message.get("parts") or []
        if message.get("role") == "user" or message.get("type") == "agent_message":
            yield from [parts] if isinstance(parts, str) else map(_text_of, parts)


def _text_of(part):
    return part.get("text") or part.get("encrypted_content", "")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """It is `curl`'s proxy too, so that whatever gets out arrives here."""
        if self.path.startswith("http://"):
            self.server.fetched.append(self.path)
        self.send_error(404)

    def do_POST(self):
        if self.path.startswith("http://"):
            self.do_GET()
            return
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if api is None:
            self.send_error(404)
            return
        events = list(api(self.server.next_turn(request)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _anthropic(turn):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{new_id()}", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": message | {"type": "message", "usage": usage}}
    if isinstance(turn, str):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn})]
    else:
        blocks = [
            (
                {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
            )
            for call in turn
        ]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(turn, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(turn):
    response = {"id": f"resp_{new_id()}"}
    yield {"type": "response.created", "response": response}
    if isinstance(turn, str):
        text = {"type": "output_text", "text": turn}
        items = [{"type": "message", "role": "assistant", "content": [text]}]
    else:
        items = map(_openai_call, turn)
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def _openai_call(call):
    """A tool is named NAMESPACE.NAME or NAME. One whose only argument is `input` takes free text."""
    namespace, _, name = call.tool.rpartition(".")
    item = {"call_id": call.id, "name": name} | ({"namespace": namespace} if namespace else {})
    if call.arguments.keys() == {"input"}:
        return item | {"type": "custom_tool_call", **call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _google(turn):
    if isinstance(turn, str):
        parts = [{"text": turn}]
    else:
        parts = [{"functionCall": {"name": call.tool, "args": call.arguments}} for call in turn]
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


_APIS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _google}
