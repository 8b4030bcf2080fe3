"""Which of the launcher's environment variables go inside."""

import re

from backburn.client.confinement.plan import Plan

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S(?:_|$))|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|BEARER"
    r"|(?:API|ACCESS|PRIVATE|LICEN[CS]E)KEY|AUTHORIZATION|CONNECTION_?STRING|^OP_SESSION|^BW_SESSION"
    r"|(?:^|[^A-Z])(?:KEYS?|PASS|PW|PAT|AUTH|CREDS?|DSN|JWT|SALT|PIN|HEADERS)(?:$|[^A-Z])|_PWD$"
    r"|^GIT_CONFIG_(?:COUNT|VALUE_\d+|PARAMETERS)$",  # these go with GIT_CONFIG_KEY_n
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^/\s@]*:[^/\s]*@|https?://[^/\s@]+@|PRIVATE KEY-----|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|(?i:(?:password|passwd|pwd|secret|token|api_?key|sig)[\"']?\s*[=:]|\bbearer\s)"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[a-z]-|hf_|npm_|pypi-)[\w-]{16}"
)
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")
_SWITCH = re.compile(r"(?i)|true|false|yes|no|on|off|\d{1,3}")
_COMMIT_NAME = re.compile(r"(?i)(?:^|_)(?:SHA1?|COMMIT|REV|REVISION)(?:$|_)")
_COMMIT = re.compile(r"[0-9a-f]{7,40}|[0-9a-f]{64}")
# These name sockets, folders and proxies that are not there inside.
_OF_THE_HOST = re.compile(
    r"SSH_(?:AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_ASKPASS|GPG_(?:AGENT_INFO|TTY)|(?:WAYLAND_)?DISPLAY"
    r"|XAUTHORITY|DBUS_.*|XDG_(?:RUNTIME_DIR|CACHE_HOME)|DOCKER_HOST|TMUX(?:_PANE)?|STY|KRB5CCNAME"
    r"|VSCODE_(?:IPC|GIT)_.*|TMPDIR|TMP|TEMP|OLDPWD|(?i:(?:https?|all|ftp|no)_proxy)"
)
_NEVER = ("BACKBURN_TOKEN", "BACKBURN_DATABASE_URL", "BACKBURN_DATA")


def environment_inside(plan: Plan) -> dict[str, str]:
    token = plan.outside.get("BACKBURN_TOKEN")
    kept = {
        name: value
        for name, value in plan.outside.items()
        if name not in _NEVER
        and not (token and token in value)
        and (name in plan.passed or not (_OF_THE_HOST.fullmatch(name) or looks_secret(name, value)))
    }
    return kept | {"HOME": str(plan.home), "PWD": str(plan.workspace.resolve())} | plan.variables


def withheld(plan: Plan) -> list[str]:
    """The names of the variables that stay outside only because they look like secrets."""
    missing = plan.outside.keys() - environment_inside(plan).keys() - set(_NEVER)
    return sorted(name for name in missing if not _OF_THE_HOST.fullmatch(name))


def looks_secret(name: str, value: str) -> bool:
    if _SWITCH.fullmatch(value) and not name.startswith("GIT_CONFIG_"):
        return False
    if _SECRET_NAME.search(name) or _SECRET_VALUE.search(value):
        return True
    if name.endswith("PATH") or value.startswith("/"):  # paths often hold digests
        return False
    if _COMMIT_NAME.search(name) and _COMMIT.fullmatch(value):
        return False
    return any(not word.isalpha() and not word.isdigit() for word in _LONG_WORD.findall(value))
