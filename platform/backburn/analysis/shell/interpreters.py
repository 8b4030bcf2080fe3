"""Programs that take their commands from an argument, from their input or from the terminal."""

import re
from itertools import pairwise

from backburn.analysis.shell.options import has_option, operands

SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "mksh", "rbash"}
SHELL_CALL = re.compile(r"(?:/usr)?(?:/bin/)?(?:ba|z)?sh -l?c")
"""The two words that come before a script, where a client sends its command as a list."""
OTHER_SHELLS = {"fish", "csh", "tcsh", "nu", "xonsh", "elvish", "pwsh", "powershell", "cmd"}
"""Their grammars are not bash's."""
INTERPRETER = re.compile(
    r"(?:[ib]?python|ptpython|py|pypy|node|nodejs|deno|bun|tsx|ts-node|perl|j?ruby"
    r"|php|lua|luajit|osascript|rscript"
    r"|julia|elixir|groovy|tclsh|expect|swift)(?:[\d.]+[tmd]?)?"
)
# Each has a way to run any command, and reads the terminal whatever its input is.
_FULL_SCREEN = set(
    "vi vim nvim view ex ed nano emacs less more most w3m mc ranger tmux screen "
    "hx micro sudoedit k9s lazygit tig".split()
)
# Each reads commands from its input, unless it has one of these short options, or this many operands.
_PROMPTS = {
    "psql": ("cflV", None),
    **dict.fromkeys(("mysql", "mariadb"), ("eV", None)),
    **dict.fromkeys(("sqlite3", "sqlite", "duckdb"), ("", 2)),
    **dict.fromkeys(("redis-cli", "valkey-cli"), ("v", 1)),
    **dict.fromkeys(("mongo", "mongosh", "cqlsh", "r", "dc"), ("ef", None)),
    **dict.fromkeys(
        "gdb lldb pdb ipdb irb pry ghci iex erl jshell pgcli mycli sqlplus lftp".split(), ("", None)
    ),
    **dict.fromkeys("litecli usql sqlcmd clickhouse-client".split(), ("ceqQ", None)),
    **dict.fromkeys("sbt scala clj guile racket octave gnuplot nix-shell".split(), ("ce", 1)),
}
_BATCH_OPTIONS = set(
    "--command --query --run "
    "--file --list --execute --eval --batch -batch --scan --version -version --help".split()
)
_CONNECTION_OPTIONS = tuple(
    "-h -p -n -a -u -s -cmd -init -separator -newline -nullvalue --user --pass --cacert --cert --key".split()
)
_PROMPT_WORDS = set("repl shell shell_plus dbshell console dbconsole tinker attach".split())
_TMUX_LOOKS = re.compile(
    r"-V|ls|list-(?:sessions|windows|panes|clients)|capture-pane|display-message|has-session|show-options"
    r"|kill-(?:session|window|pane)"
)
# `#(` runs a command, and `#{NAME}` shows a variable. The session that it ends may be the guard's.
_TMUX_DOES_MORE = re.compile(r"#\(|#\{[^}]{0,256}[A-Z]|\0|backburn")
# To these, `-i` and `-t` do not ask for a terminal.
_NEVER_PROMPT = set("lsof ss netstat iostat fd fdfind".split())
WAITING_PROGRAMS = _FULL_SCREEN | _PROMPTS.keys()


def waits_for_commands(words: list[str], *, is_fed: bool) -> bool:
    """Some clients let the model type into a running program, and tell no hook what it types."""
    name, options = words[0], {word.partition("=")[0] for word in words[1:]}
    if name == "tmux" and _runs_no_terminal(words):
        return False
    if name in _FULL_SCREEN:
        return not options & {"--version", "--help"}
    if is_fed or name in _NEVER_PROMPT:
        return False
    if name in _PROMPTS and any(
        word in ("-", "/dev/stdin") or word.endswith("=-") for word in words
    ):
        return True
    if options & _BATCH_OPTIONS:
        return False
    if name in _PROMPTS:
        letters, enough = _PROMPTS[name]
        # In -uroot, the letters after the first are a value.
        flags = [re.sub(r"^(-[A-Za-z]*?[dDhpPuU]).*", r"\1", word) for word in words]
        has_operands = enough is not None and len(operands(words, _CONNECTION_OPTIONS)) >= enough
        return not (has_operands or has_option(flags, letters))
    return bool(options & {"--interactive", "-it", "-ti", "-dit", "--pdb"}) or _opens_a_prompt(
        words
    )


def _runs_no_terminal(words: list[str]) -> bool:
    """Whether `tmux` only looks at its sessions or ends one."""
    has_more = any(word.endswith(";") or _TMUX_DOES_MORE.search(word) for word in words)
    if "".join(words[1:2]).startswith("kill-") and has_option(words, "a"):  # all the others
        return False
    return bool(_TMUX_LOOKS.fullmatch("".join(words[1:2]))) and not has_more


def _opens_a_prompt(words: list[str]) -> bool:
    """As `rails console` does, though not `add console`, `--format console` or `adb shell ls`."""
    if words[:2] in (["rails", "c"], ["rails", "db"]):
        return True
    for before, word, following in zip(words, words[1:], [*words[2:], "-"], strict=False):
        if word in _PROMPT_WORDS and (following.startswith("-") or word == "attach"):
            return not re.fullmatch(r"-.*|install|add|new|test|build", before)
    return False


def takes_a_script_as_input(words: list[str]) -> bool:
    """Databases' clients are left out, since their queries are read."""
    if words[0] in _PROMPTS:
        return False
    if words[0] in ("make", "gmake", "just"):
        return any(word.endswith(("-", "/dev/stdin")) and word != "--" for word in words)
    return "dbshell" not in words and "--help" not in words and _opens_a_prompt(words)


def own_options(words: list[str]) -> list[str]:
    """An interpreter's name and options, up to the file or the module that it runs."""
    is_python = "py" in words[0]
    for index, (before, word) in enumerate(pairwise(words), 1):
        if is_python and re.fullmatch(r"-[bBdEiIOPqsSuv]*m", before):
            return words[:index]
        if is_python:
            is_value = bool(re.fullmatch(r"-[A-Za-z]*[WXQc]|--[\w-]+", before))
        else:
            is_value = before.startswith("-") and "=" not in before and before != "--"
        if not (word.startswith("-") or is_value):
            return words[:index]
    return words


def runs_inline_code(words: list[str]) -> bool:
    own = own_options(words)
    is_python, program = "py" in words[0], "".join(words[len(own) : len(own) + 1])
    # The rest of an option such as ruby's -Itest is its value, not more options.
    options = [re.sub(r"^(-[A-Za-z]*?)[IWXMm].+", r"\1I", word) for word in own]
    letters = "ci" if is_python else {"php": "raBRE", "expect": "c"}.get(words[0], "eEpi")
    if has_option(options, letters, "--eval", "--print", "--interactive") or "-" in own:
        return True
    if program:
        return bool(
            re.match(r"/(?:dev|proc)/|data:|(?:eval|repl|code|timeit|asyncio|pdb)$", program)
        )
    # With no file it runs its input. A file may have been taken for an option's value.
    has_file = any(
        re.search(r"\w\.[a-z]{1,4}$|bin/\w", word) for word in own[-1:] if word != words[0]
    )
    loads_it = own[-2:-1] in (["-r"], ["--require"], ["--import"], ["-W"], ["-X"])
    has_module = is_python and any(re.match(r"-m\w", word) for word in own)
    only_reports = own[1:2] in (["-v"], ["-V"], ["-h"]) and not (is_python and own[1] == "-v")
    return not (
        (has_file and not loads_it)
        or has_module
        or only_reports
        or has_option(own, "", "--version", "--help", "--test", "--run")
    )
