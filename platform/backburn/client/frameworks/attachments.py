"""A message's content as the text that policies judge."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from backburn.client.guarded_call import checkable

_DATA_URL = re.compile(r"data:([^,]*),")
_TEXT_BLOCKS = ("text", "input_text")


def is_text(part: Any) -> bool:
    """Whether a part of a message is plain text, and not an attachment."""
    return isinstance(part, str) or (isinstance(part, Mapping) and part.get("type") in _TEXT_BLOCKS)


def text_of(content: Any) -> str:
    """For a whole message or one part, in the forms that OpenAI and LangChain use."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if is_text(content):
        return str(content.get("text", ""))
    return json.dumps(_decoded(checkable(content)), ensure_ascii=False)


def file_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"[a file of {len(data)} bytes that is not text]"


def _decoded(value: Any, *, is_base64: bool = False) -> Any:
    """Puts each embedded file's text in place of its encoding."""
    if isinstance(value, dict):
        encoded = ["base64", "file_data"]
        if "base64" in (value.get("source_type"), value.get("type")) or "format" in value:
            encoded.append("data")
        return {key: _decoded(item, is_base64=key in encoded) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    try:
        if url := _DATA_URL.match(value):
            decode = base64.b64decode if url[1].endswith(";base64") else unquote_to_bytes
            return file_text(decode(value[url.end() :]))
        return file_text(base64.b64decode(value)) if is_base64 else value
    except ValueError:
        return value
