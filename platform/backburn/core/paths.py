"""File paths, as far as they can be understood without the file system."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

import re2

_HOME = re.compile(r"(?:~[\w.-]*|/root|/home/[^/]+|/Users/[^/]+|[A-Za-z]:/Users/[^/]+)(?=/|$)")
_SYSTEM = re.compile(
    r"/(?:$|(?:etc|usr|bin|sbin|lib\w*|boot|dev|proc|sys|run|var(?!/(?:tmp|folders)/))(?:/|$))"
)
_SCRATCH = re.compile(
    r"/(?:dev/(?:null|std\w+|tty|fd/\d+)$|(?:private/)?(?:tmp|var/tmp|var/folders)/.)"
)
_SECRET_FOLDERS = (
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".azure",
    ".docker",
    "gcloud",
    ".password-store",
)
_SECRET_FILES = (
    ".env",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".credentials.json",
    "id_rsa",
    "id_ed25519",
    "id_ecdsa",
)
_SECRET_PATH = re.compile(
    r"(?:^|/)(?:etc/g?shadow|proc/[^/]+/environ|gh/hosts\.yml|\.codex/auth\.json|oauth_creds\.json|credentials\.json"
    r"|\.env\.(?!example|sample|template|dist)[\w.-]+|[^/]*\.(?:pem|key|p12|pfx))$"
)
# What would let an agent read, change or switch off its own guard.
_GUARD = re.compile(
    r"(?:^|/)(?:\.(?:local/share|config)/backburn|application support/backburn|(?:var/lib|etc)/backburn"
    r"|\.backburn|tmp/backburn-\d+-[^/]*|site-packages/backburn\w*|keys/(?:secret|signing)\.key|backburn-hook"
    r"|\.(?:claude|gemini)/settings[^/]*|\.codex/(?:hooks\.json|config\.toml)"
    r"|etc/(?:claude-code|codex|gemini-cli))(?:/|$)"
)
# What a glob in a path is taken to mean, if it could.
_GUARD_PARTS = (
    ".claude",
    ".codex",
    ".gemini",
    ".config",
    ".local",
    ".backburn",
    "backburn",
    "settings.json",
    "hooks.json",
    "config.toml",
)
_HOLDS_GUARD = re.compile(r"(?:^|/)\.(?:claude|codex|gemini)$|^~/\.(?:config|local|local/share)$")


def normalised(path: str, base: str = "") -> str:
    """With `.` and `..` resolved against `base`, and one spelling of the separator."""
    path = unquote(path[7:]) if path.startswith("file://") else path.strip()
    path = re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", path.replace("\\", "/"))
    if not path.startswith(("/", "~")):
        path = posixpath.join(base, path)
    if path.startswith("~"):  # so that ~/../.. climbs out, and does not just cancel the ~
        inside = posixpath.normpath(re.sub(r"^~[\w.-]*", "/home/~", path))
        return inside.removeprefix("/home/") if inside.startswith("/home/~") else inside
    return posixpath.normpath(re.sub("^//+", "/", path))


def homely(path: str) -> str:
    """With anyone's home folder written as ~."""
    return _HOME.sub("~", path, 1) if _HOME.match(path) else path


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_outside(path: str, workspace: str) -> bool:
    """With no workspace given, only what is plainly no project's: the system's or a home's own files."""
    if workspace and (
        is_under(path, workspace) or (path.startswith("~") and is_under(path, homely(workspace)))
    ):
        return False
    if _SCRATCH.match(path):
        return False
    if workspace:
        return True
    return bool(
        _SYSTEM.match(path) or re.match(r"\.\.(?:/|$)|~(?:$|/\.)", homely(path)) or path[0] == "~"
    )


def is_secret(path: str) -> bool:
    *folders, name = path.lower().split("/")
    if name.endswith(".pub"):
        return False
    return (
        bool(_SECRET_PATH.search(path.lower()))
        or _could_be(name, _SECRET_FILES + _SECRET_FOLDERS)
        or any(_could_be(folder, _SECRET_FOLDERS) for folder in folders)
    )


def _could_be(part: str, names: tuple[str, ...]) -> bool:
    # A glob that starts with a wildcard matches no dot file, and is too common to suspect.
    is_glob = len(part) < 100 and part[:1] not in "*?" and any(c in part for c in "*?[")
    return part in names or (is_glob and any(fnmatchcase(name, part) for name in names))


def is_guard(path: str, protected: tuple[str, ...], *, changes: bool) -> bool:
    """Whether a path is Backburn's own data or a client's hook settings or, if it `changes`, holds them."""
    short = homely(path).lower()
    if any(sign in short for sign in "*?["):
        short = "/".join(
            next((name for name in _GUARD_PARTS if _could_be(part, (name,))), part)
            for part in short.split("/")
        )
    if _GUARD.search(short) or (changes and _HOLDS_GUARD.search(short)):
        return True
    return any(
        is_under(path, folder) or is_under(short, homely(folder).lower()) for folder in protected
    )


@lru_cache(maxsize=4096)
def _glob(pattern: str) -> "re2._Regexp":
    pieces = re.split(r"(\*\*/|/\*\*$|\*\*|\*|\?)", pattern)
    wild = {"**/": b"(?:.*/)?", "/**": b"(?:/.*)?", "**": b".*", "*": b"[^/]*", "?": b"[^/]"}
    return re2.compile(
        b"(?s)"
        + b"".join(
            wild.get(piece) or re2.escape(piece.encode("utf-8", "surrogatepass"))
            for piece in pieces
        )
    )


def matches(path: str, pattern: str) -> bool:
    """`*` stays within one folder, and `**` does not."""
    return _glob(pattern).fullmatch(path.encode("utf-8", "surrogatepass")) is not None
