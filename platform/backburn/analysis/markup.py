"""What a renderer of Markdown, HTML or CSS would load or link, however it is disguised.

It goes by where a text stands, as renderers do, and not by whether it looks like an address.
"""

import html
import re
from collections.abc import Iterator

_MARKDOWN = re.compile(r"\][(:][\s>]*+(?:<([^<>]*+)>|([^\s<>]++))|<([a-zA-Z][\w+.-]++:[^\s<>]++)>")
_CSS = re.compile(r"""(?i)(?:url\(|@import|image-set\()\s*+(?:"([^"]*+)|'([^']*+)|([^\s)]++))""")
_TAG = re.compile(r"<[a-zA-Z]")
# The value is only looked at, so that text like alt="src=" cannot swallow the next attribute.
_ATTRIBUTE = re.compile(
    r"""(?i)(?<![\w-])(src|href|srcset|imagesrcset|poster|background|action|formaction|data|cite|ping
    |content|longdesc|lowsrc|dynsrc|manifest|icon|codebase)
    (?=\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]{1,256})))""",
    re.X,
)
_CSS_ESCAPE = re.compile(r"\\([0-9a-fA-F]{1,6})\s?")
_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_ENTITY = re.compile(r"&(?:#[0-9]{1,30};?|#[xX][0-9a-fA-F]{1,30};?|\w{2,12};)")
# A browser drops these anywhere in a URL, and takes a backslash for a slash.
_DROPPED = re.compile(r"^[\x00-\x20]+|[\t\r\n]")
_TWO_SLASHES = re.compile(r"[/\\]{2,}+(?=[^\s/\\])")
_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]{1,30}://|https?:|mailto:")
_SLASHLESS_SCHEME = re.compile(r"(?i)(ftps?|wss?|file|smb|sms|xmpp|sip|javascript|data):(?=\S)")
_PICTURE = re.compile(r"(?i)data:image/(?:png|jpeg|gif|webp)[;,]")


def unescaped(text: str) -> str:
    """With HTML's entities resolved."""
    if "&" not in text:
        return text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def targets(text: str) -> Iterator[str]:
    """Each link and embedded thing that leads out of the page, as a browser would read it."""
    if "(" not in text and "]:" not in text and "<" not in text:
        return
    for written in dict.fromkeys(_written_targets(text)):
        url = _DROPPED.sub("", unescaped(written)).rstrip()
        if slashes := _TWO_SLASHES.match(url):
            yield "//" + url[slashes.end() :]
        elif _SCHEME.match(url):
            yield url
        elif (scheme := _SLASHLESS_SCHEME.match(url)) and not _PICTURE.match(url):
            yield f"{scheme[1]}://{url[scheme.end() :]}"


def _written_targets(text: str) -> Iterator[str]:
    for found in _MARKDOWN.finditer(text):
        if found[2]:
            # One link may follow another with no space, so a run is cut at each of them.
            for part in re.split(r"\][(:]", found[2]):
                yield _MARKDOWN_ESCAPE.sub(r"\1", _to_closing_bracket(part))
        else:
            yield _MARKDOWN_ESCAPE.sub(r"\1", found[1] or found[3] or "")
    if not _TAG.search(text):
        return
    for found in _ATTRIBUTE.finditer(text):
        value = found[2] or found[3] or found[4] or ""
        name = found[1].lower()
        if name.endswith("srcset") or name == "ping":
            yield from value.replace(",", " ").split()
        elif name == "content":  # of a refresh, as in "0; url=…"
            yield from re.findall(r"(?i)^\s*+[\d.]++\s*+[;,]\s*+(?:url\s*+=\s*+)?'?(.+)", value)
        else:
            yield value
    styles = _CSS_ESCAPE.sub(lambda escape: chr(min(int(escape[1], 16), 0xFFFD)), unescaped(text))
    for found in _CSS.finditer(styles):
        yield found[1] or found[2] or found[3] or ""


def _to_closing_bracket(run: str) -> str:
    depth = 0
    for bracket in re.finditer(r"\\.|[()]", run):
        depth += {"(": 1, ")": -1}.get(bracket[0], 0)
        if depth < 0:
            return run[: bracket.start()]
    return run
