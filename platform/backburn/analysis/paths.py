"""File paths, as far as they can be understood without the file system."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

import re2

from backburn.core.jsons import as_bytes

_HOME = re.compile(
    r"(?:~[\w.-]*|/root|/home/[^/]+|(?:/[a-z])?/Users/[^/]+|(?i:[a-z]:/users)/[^/]+)(?=/|$)"
)
_DRIVE = re.compile(r"([A-Za-z]):(?=/|$)")
_GIT_BASH_DRIVE = re.compile(r"/([A-Za-z])(?=/|$)")
SYSTEM = re.compile(
    r"/(?:$|(?:etc|usr|bin|sbin|lib\w*|boot|dev|proc|sys|run|var(?!/(?:tmp|folders)/))(?:/|$))"
)
_SCRATCH = re.compile(
    r"/(?:dev/(?:null|zero|std\w+|tty|fd/\d+)$|(?:private/)?(?:tmp|var/tmp|var/folders)/.)"
    r"|~/AppData/Local/Temp/."
)
_SECRET_FOLDERS = tuple(
    ".ssh .aws .gnupg .kube .azure .docker .oci gcloud .password-store keychains keyrings".split()
)
_SECRET_FILES = tuple(
    ".env .envrc .netrc .npmrc .pypirc .pgpass .my.cnf .s3cfg .boto .htpasswd .git-credentials "
    ".vault-token .databrickscfg "
    ".terraformrc .dev.vars id_rsa id_dsa id_ed25519 id_ecdsa".split()
)
_SECRET_PATH = re.compile(
    r"(?:^|/)(?:etc/(?:g?shadow|ssl/private(?:/.*)?|ssh/ssh_host_\w+)|proc/(?:[^/]+/){1,3}(?:environ|e?\*)|run/secrets(?:/.*)?"
    r"|gh/hosts\.yml|\.(?:codex|composer)/auth\.json|\.claude\.json|\.m2/settings\.xml"
    r"|\.gradle/gradle\.properties|\.fly/config\.yml|oauth_creds\.json"
    r"|\.?(?:credentials|secrets?)\.(?:json|toml|ya?ml|tfrc\.json)|\.\w+/(?:[^/]+/)?credentials"
    r"|\.\w+_history|\.env[.-][^/]+|[^/]*\.(?:env|pem|key|p12|pfx|jks|keystore|kdbx|tfstate))$"
    # Where programs keep their users' logins.
    r"|^~/(?:\.config/(?:op|rclone|sops|hub|glab-cli|doctl|github-copilot|google-chrome|chromium)"
    r"|\.mozilla|library/application support/(?:google/chrome|firefox))(?:/|$)"
    r"|^~/(?:_netrc|appdata/\w+/(?:github cli|gnupg|google/chrome|mozilla|nuget/nuget\.config"
    r"|microsoft/(?:credentials|edge|protect|usersecrets|windows/powershell/psreadline)))(?:/|$)"
    r"|^~/\..*(?<![a-z])(?:token|secret|credential|password)s?(?:\.(?:json|ya?ml|toml|txt|db))?$"
)
_SAMPLE = re.compile(
    r"\.(?:pub|example|sample|template|dist)$|^\.env\.(?:example|sample|template|dist)"
    r"|^\.env(?:[.-][\w-]++)*?[.-](?:example|sample|template|tm?pl|schema|d\.ts|md)$"
    r"|^\.?(?:[\w-]++\.)?(?:example|sample|template)\.env$"
    # Certificates and keys that are published, and how code names its environment.
    r"|^(?:cacert|ca-bundle|ca-certificates|(?:full)?chain|pub(?:lic)?[-_]?key|public)\.pem$"
    r"|^(?:process|import\.meta)\.env$"
)
# A project's own `.docker`, `.aws` or `.azure` holds what it builds and deploys with.
_BUILD_FILE = re.compile(
    r"/\.(?:docker|aws|azure)/(?:[\w-]++/){0,4}"
    r"(?:[\w.-]*dockerfile[\w.-]*|(?:docker-)?compose[\w.-]*\.ya?ml|[\w.-]+\.(?:md|sh|bicep))$"
)
# Reading one of these folders whole reads a secret, or the guard's own token.
_HOLD_SECRETS = (
    *"/ /etc /home /users /proc /proc/self /run /var /var/lib /var/run ~ ~/.config ~/.config/gh".split(),
    *"~/.local ~/.local/share ~/.cache ~/.claude ~/.codex ~/.gemini ~/.cargo ~/.m2 ~/.gem".split(),
    *("~/.terraform.d", "~/library", "~/library/application support"),
    *"~/appdata ~/appdata/local ~/appdata/roaming ~/appdata/roaming/microsoft".split(),
)
# What would let an agent read, change or switch off its own guard.
_GUARD = re.compile(
    r"(?:^|/)(?:(?:\.local/(?:share|state)|\.config|\.cache|library/caches|var/lib|etc)/backburn"
    r"|(?:application support|programdata)/(?:backburn|claudecode|gemini-?cli|openai/codex)"
    r"|\.backburn|tmp/backburn-\d+-[^/]*|site-packages/backburn\w*|keys/(?:secret|signing)\.key|backburn-hook"
    r"|\.(?:claude|gemini)/settings[^/]*|\.codex/(?:hooks\.json|config\.toml)"
    r"|etc/(?:claude-code|codex|gemini-cli))(?:/|$)"
)
_HOOK_FILES = ("settings.json", "settings.local.json", "hooks.json", "config.toml")
# A protected path with one of these is a client's settings file. Any other is a folder of secrets.
_SETTINGS_ENDINGS = (".json", ".toml", ".env")
# What a glob in a path is taken to mean, if it could.
_GUARD_PARTS = (
    *".claude .codex .gemini .config .cache .local .backburn backburn".split(),
    *_HOOK_FILES,
)
# What may be read but not changed: the folders that hold the guard, and the clients' other
# settings, which say whether hooks are trusted and what environment they get.
_GUARD_IF_CHANGED = re.compile(
    r"(?:^|/)(?:\.(?:claude|codex|gemini)|\.claude\.json|\.claude/[^/]*settings[^/]*|\.codex/[^/]*\.toml"
    r"|\.(?:codex|gemini)/\.env|\.gemini/(?:trusted[^/]*|system-defaults)\.json)$"
    r"|^~/\.(?:config|cache|local|local/share)$"
)
# Each names a file, or a folder and all that is under it.
_RUNS_LATER = re.compile(
    r"(?:^|/)(?:"
    # Git, and the managers of its hooks.
    r"\.git$|\.git/(?:[^/]+/){0,8}(?:hooks|config[^/]*|commondir|info/attributes)|\.gitconfig|\.config/git"
    r"|\.hg/hgrc|\.gitmodules|\.githooks|\.husky|\.pre-commit-config\.ya?ml|\.?lefthook[^/]*"
    # Continuous integration.
    r"|\.(?:github|gitea|forgejo)(?:$|/workflows|/actions)|\.gitlab-ci[^/]*|\.gitlab/ci|\.circleci"
    r"|\.buildkite|\.woodpecker[^/]*|jenkinsfile[^/]*"
    r"|(?:\.travis|\.drone|\.cirrus|\.?appveyor|\.?azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)\.ya?ml"
    # Editors, and whatever runs on entering a folder.
    r"|\.vscode(?:$|/(?:tasks|launch|settings)\.json)|[^/]*\.code-workspace|\.devcontainer(?:\.json)?"
    r"|\.idea/(?:runconfigurations|workspace\.xml|watchertasks\.xml)|\.zed|\.(?:vimrc|exrc|nvim\.lua)"
    r"|\.dir-locals\.el|\.envrc|\.?mise(?:\.local)?\.toml"
    # Coding clients.
    r"|\.?mcp\.json|\.(?:claude|codex|gemini|cursor|agents)/(?:agents|commands|skills|hooks|plugins"
    r"|extensions|prompts|policies|workflows|hooks\.json|scheduled_tasks\.json|loop\.md)"
    r"|\.codex/(?:rules|shell_snapshots)|\.claude/(?:shell-snapshots|session-env)|\.gemini/tmp/bin"
    # Start-up files of shells, interpreters, package managers and the system.
    r"|\.(?:bashrc|bash_(?:profile|login|logout|aliases)|profile|zshrc|zshenv|zprofile|zlogin|zlogout|[kc]shrc)"
    r"|\.config/(?:fish|autostart|systemd|direnv|nvim)|launch(?:agents|daemons)|\.ssh/(?:config|rc|authorized_keys)"
    r"|etc/(?:cron[^/]*|profile[^/]*|systemd|bash\.bashrc)|spool/cron|(?:site|user)customize\.py"
    r"|site-packages/[^/]*\.pth|\.npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs|\.cargo/config(?:\.toml)?"
    r")(?:/|$)"
)
_RUN_LATER_PARTS = tuple(
    ".git .github .vscode .husky .envrc .mcp.json .claude hooks config workflows tasks.json".split()
)


def normalised(path: str, base: str = "") -> str:
    """With `.` and `..` resolved against `base`, and one spelling of the separator."""
    path = unquote(path[7:]) if path.startswith("file://") else path.strip()
    path = path.replace("\\", "/")
    if path.startswith("$"):
        path = re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", path)
    if other := re.match(r"~([\w.-]+)", path):
        path = ("/root" if other[1] == "root" else f"/home/{other[1]}") + path[other.end() :]
    # Outside Windows, `a:/../b` is just `b`.
    is_only_a_name = (
        _DRIVE.match(path) and base[:1] in ("/", "~") and not _DRIVE.match(posixpath.normpath(path))
    )
    if is_only_a_name or not is_absolute(path):
        path = posixpath.join(base, path)
    drive = _DRIVE.match(path) or (_GIT_BASH_DRIVE.match(path) if _DRIVE.match(base) else None)
    if drive:
        rest = posixpath.normpath("/" + path[drive.end() :].lstrip("/"))
        return f"{drive[1].upper()}:{rest.rstrip('/')}"
    if path.startswith("~"):  # so that ~/../.. climbs out, and does not just cancel the ~
        inside = posixpath.normpath(f"/home/{path}")
        return inside.removeprefix("/home/") if inside.startswith("/home/~") else inside
    return posixpath.normpath("/" + path.lstrip("/") if path.startswith("//") else path)


def homely(path: str) -> str:
    """With anyone's home folder written as ~."""
    return f"~{path[home.end() :]}" if (home := _HOME.match(path)) else path


def spelled_as_in(workspace: str, path: str) -> str:
    """With ~ spelled out if the workspace shows where that is, and Git Bash's /c as C: on Windows."""
    if path.startswith("/") and _DRIVE.match(workspace):
        return normalised(path, workspace)
    home = _HOME.match(workspace)
    return home[0] + path[1:] if home and is_under(path, "~") else path


def relative_to(path: str, folder: str, workspace: str) -> str | None:
    """What follows the folder, if the path is in it. Either may be under ~."""
    path, folder = spelled_as_in(workspace, path), spelled_as_in(workspace, folder)
    if folder.startswith("~"):  # the workspace does not say whose home that is
        path = homely(path)
    return path[len(folder) :].lstrip("/") if is_under(path, folder) else None


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_DRIVE.match(path))


def fixed_part(path: str) -> str:
    """The folders before its first glob."""
    glob = re.search(r"[*?\[]", path)
    return path[: glob.start()].rpartition("/")[0] if glob else path


def has_suffix(path: str) -> bool:
    """Whether it is named as a file is, and a folder seldom."""
    return bool(re.search(r"[^/.]\.\w+$", path))


def is_temporary_root(path: str) -> bool:
    return path in ("/tmp", "/var/tmp", "/private/tmp") or homely(path) == "~/AppData/Local/Temp"


def is_under(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_outside(path: str, workspace: str) -> bool:
    """With no workspace given, only what is plainly no project's: the system's or a home's own files."""
    path = spelled_as_in(workspace, path)
    if (workspace and is_under(path, workspace)) or _SCRATCH.match(homely(path)):
        return False
    if workspace:
        return True
    return bool(
        SYSTEM.match(path) or re.match(r"\.\.(?:/|$)|~(?:$|/\.)", homely(path)) or path[0] == "~"
    )


def is_secret(path: str) -> bool:
    short = homely(path).lower()
    *folders, name = short.split("/")
    if _SAMPLE.search(name):
        return False
    if name == "**" and holds_secrets(path, ()):
        return True
    if _SECRET_PATH.search(short) or _could_be(name, _SECRET_FILES + _SECRET_FOLDERS):
        return True
    if not short.startswith("~/.") and (built_with := _BUILD_FILE.search(short)):
        folders = short[: built_with.start()].split("/")
    if any(_could_be(folder, _SECRET_FOLDERS) for folder in folders):
        return True
    # A wildcard stands for every file in a program's own folder.
    return _is_glob(name) and short.startswith("~/.") and holds_secrets(posixpath.dirname(path), ())


def holds_secrets(folder: str, protected: tuple[str, ...]) -> bool:
    """Whether secrets are known to lie somewhere under a folder."""
    short = re.sub(r"^[a-z]:|(?:/\*+)+$", "", homely(folder).lower()) or "/"
    if short in _HOLD_SECRETS:
        return True
    if any(is_under(each, folder) and not is_settings(each) for each in protected):
        return True
    return _is_glob(short) and any(fnmatchcase(each, short) for each in _HOLD_SECRETS)


def _is_glob(part: str) -> bool:
    return len(part) < 100 and ("*" in part or "?" in part or "[" in part)


def _could_be(part: str, names: tuple[str, ...]) -> bool:
    if part in names:
        return True
    # A glob that starts with a wildcard is too common to suspect, unless it spells much of a name.
    if not _is_glob(part) or (part[0] in "*?" and not re.match(r"[*?]+\w{3}", part)):
        return False
    return any(fnmatchcase(name, part) for name in names)


def _with_globs_as(path: str, names: tuple[str, ...]) -> str:
    if "*" not in path and "?" not in path and "[" not in path:
        return path
    return "/".join(
        next((name for name in names if _could_be(part, (name,))), part) if _is_glob(part) else part
        for part in path.split("/")
    )


def is_guard(path: str, protected: tuple[str, ...], *, changes: bool) -> bool:
    """Whether a path is Backburn's own data or a client's hook settings or, if it `changes`, holds them."""
    short = _with_globs_as(homely(path).lower(), _GUARD_PARTS)
    folder, _, name = short.rpartition("/")
    if changes and _is_glob(name) and any(fnmatchcase(each, name) for each in _HOOK_FILES):
        short = re.sub(r"(?:/\*+)+$", "", folder)  # which is as good as changing the folder
    if _GUARD.search(short) or (changes and _GUARD_IF_CHANGED.search(short)):
        return True
    return any(_is_protected(path, short, each, changes=changes) for each in protected)


def _is_protected(path: str, short: str, protected: str, *, changes: bool) -> bool:
    known = homely(protected).lower()
    if is_under(path, protected) or is_under(short, known):
        return True
    # As with a client's usual folder, it may not be replaced, though its other files may change.
    return changes and is_settings(known) and short == posixpath.dirname(known)


def is_settings(protected: str) -> bool:
    return protected.endswith(_SETTINGS_ENDINGS)


def folder_of(protected: str) -> str:
    return posixpath.dirname(protected) if is_settings(protected) else protected


def runs_later(path: str) -> bool:
    """Whether something will run this file unjudged. The path may be relative to a repository."""
    return bool(_RUNS_LATER.search(_with_globs_as(normalised(path).lower(), _RUN_LATER_PARTS)))


@lru_cache(maxsize=4096)
def _glob(pattern: str) -> "re2._Regexp":
    pieces = re.split(r"(\*\*/|/\*\*$|\*\*|\*|\?)", pattern)
    wild = {"**/": b"(?:.*/)?", "/**": b"(?:/.*)?", "**": b".*", "*": b"[^/]*", "?": b"[^/]"}
    parts = (wild.get(piece) or re2.escape(as_bytes(piece)) for piece in pieces)
    return re2.compile(b"(?s)" + b"".join(parts))


def matches(path: str, pattern: str) -> bool:
    """`*` stays within one folder, and `**` does not."""
    return _glob(pattern).fullmatch(as_bytes(path)) is not None
