"""What arguments say, whichever program gets them: addresses and paths."""

import re
from itertools import pairwise

from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import code, verbs
from backburn.analysis.shell.addresses import is_host, urls_in
from backburn.analysis.unknown import as_if_known

_NAMED = re.compile(r"([\w.-]++)=(.*)", re.S)
_COMMIT_OPTIONS = {"-m", "--message", "--author", "--user"}
_HOST_OPTION = re.compile(
    r"(?i)-h|.*(?:host|hostname|server|proxy|endpoint|url|addr|address|registry|connect|brokers?)"
)
_PASSWORD_OPTION = re.compile(r"(?i)(?:pass(?:word|wd)?|pwd|secret|token|_key)$")
_MAY_BE_A_FLAG = re.compile(rf"{_PASSWORD_OPTION.pattern}|version$")
_OUTPUT_OPTION = re.compile(r"-o|--?out(?:put)?(?:-?(?:file|dir|path))?|--(?:dest|target)(?:-dir)?")
_FOLDER_OPTION = re.compile(r"-C|--(?:directory|chdir|cwd|prefix|manifest-path|project-dir)")
_PATTERN_OPTION = re.compile(r"--[\w-]{0,16}(?:exclude|ignore|regex|message).*|-i?path|-[SG]")
_PATH_SIGN = re.compile(r"[/.]")
# What these are given may spell any path, as a pattern or a message does.
_ONLY_PRINT = {"echo", "printf", ":"}
_TAKE_PATTERNS = set("grep egrep fgrep rg ag ack sed gsed awk gawk mawk".split())
_TAKE_TEXT = {"git", "gh", "find"}
_CODE_SIGN = re.compile(r"""["'(]|^[.\\]\w+ """)
# Besides those that are known by name. What they are told to add or remove is a package.
_INSTALLS = re.compile(
    r"(?:bun|deno|dotnet|nuget|brew|apt(?:-get)?|dnf|apk) (?:add|install|remove|uninstall|update|info)"
)
# Public hosts in the names of packages and images, which are fetched like any others.
_PACKAGE_NAME = re.compile(
    r"(?:github\.com|(?:google\.)?golang\.org|gopkg\.in|go\.uber\.org|(?:sigs\.)?k8s\.io|honnef\.co|mvdan\.cc"
    r"|gorm\.io|cloud\.google\.com/go|go\.(?:opentelemetry|etcd)\.io|gotest\.tools"
    r"|docker\.io|ghcr\.io|quay\.io|gcr\.io|mcr\.microsoft\.com)/"
)
_BEFORE_A_NAME = {"", "-p", "-D", "-g", "-y", "--save", "--save-dev", "--dev", "--global"}
_DOTTED_NAME = re.compile(r"[\w.-]++(?:@[\d^~][\w.-]*+)?")


def examine(effects: CallEffects, words: list[str], *, names_packages: bool = False) -> None:
    """For a program that is not known, or whose arguments may be anything."""
    program, only_inspects, separate = words[0], verbs.is_an_inspector(words), set(pairwise(words))
    names_packages |= bool(_INSTALLS.fullmatch(" ".join(words[:2])))
    # Go and Docker find a package at the host in its name.
    has_names = only_inspects or (names_packages and program not in ("go", "docker"))
    naming = _options_that_name(words)
    for option, value in option_values(words):
        is_operand = option in _BEFORE_A_NAME
        if option in naming:
            effects.mention(value)
            continue
        if only_inspects and " " not in value and "(" in value:  # a pattern
            code.look_for_guard(effects, value)
            continue
        examine_value(
            effects,
            option,
            value,
            names_packages=names_packages or program in ("docker", "go"),
            may_be_host=not (has_names and is_operand and _DOTTED_NAME.fullmatch(value)),
        )
        # As a word of its own it may be an operand, since an option such as --no-pass takes no value.
        if (option, value) in separate and _MAY_BE_A_FLAG.search(option) and is_host(value):
            effects.reach([value])
        # For `configure`, a prefix is only noted down.
        if _FOLDER_OPTION.fullmatch(option) and program != "configure":
            effects.work_in(value)
    verbs.examine(effects, words, names_packages=names_packages)


def _options_that_name(words: list[str]) -> tuple[str, ...]:
    """Those whose values only name a test or something new. An operand's option is empty."""
    if words[:3] == ["go", "mod", "init"]:
        return ("",)
    if words[:2] == ["docker", "build"] and "--push" not in words:
        return ("-t", "--tag")
    return ("-t", "-g") if verbs.only_inspects(words) else ()


def look_for_guard(effects: CallEffects, words: list[str]) -> None:
    """Even a harmless program may open a file that it is given, and show what is in it."""
    program = words[0]
    if program in _ONLY_PRINT or not _PATH_SIGN.search("".join(words[1:])):
        return
    searches = program in _TAKE_PATTERNS or words[:2] == ["git", "grep"]
    for option, value in option_values(words):
        if len(value) > 4096:
            continue
        if option.endswith(("-from", "-file")) or (option == "-f" and program in ("date", "file")):
            effects.read(as_if_known(value))
        elif searches or _PATTERN_OPTION.fullmatch(option):
            continue
        elif program in _TAKE_TEXT:
            if value.startswith(("/", "~")) and " " not in value:
                effects.mention(value)
        elif "/" in value or "." in value:
            effects.mention(value.lstrip("@"))


def option_values(words: list[str]) -> list[tuple[str, str]]:
    """Each argument but a commit's message, with the option that it may belong to."""
    found = []
    commits = bool({"commit", "describe", "tag"} & set(words[:4]))
    for before, word in pairwise(words):
        option, value = before if before.startswith("-") and "=" not in before else "", word
        if named := _NAMED.fullmatch(word):
            option, value = named[1], named[2]
        elif word.startswith("-"):
            option, value = (word, "") if word.startswith("--") else (word[:2], word[2:])
        if value and not (commits and option in _COMMIT_OPTIONS):
            found.append((option, value))
    return found


def examine_value(
    effects: CallEffects,
    option: str,
    value: str,
    *,
    names_packages: bool = False,
    may_be_host: bool = True,
) -> None:
    is_name = option in verbs.NAME_OPTIONS or option.lower().endswith("version")
    if is_name:
        effects.reach(urls_in(value))
    else:
        code.examine(effects, value)
        if _CODE_SIGN.search(value):
            code.look_for_guard(effects, value)
    if "://" in value or len(value) > 4096 or (re.search(r"\s", value) and value[0] not in "/~."):
        return
    value = as_if_known(value)
    is_password = bool(_PASSWORD_OPTION.search(option))
    is_package = names_packages and _PACKAGE_NAME.match(value)
    if may_be_host and not (is_name or is_password or is_package):
        is_expected = bool(_HOST_OPTION.fullmatch(option))
        parts = re.split(r",|=", re.sub(r"^(?i:tcp|udp|ssl|tls)[46]?:", "", value))
        effects.reach(
            [part.lstrip("@") for part in parts if is_host(part, is_expected=is_expected)]
        )
    if _OUTPUT_OPTION.fullmatch(option):
        effects.write(value)
    known_paths = len(effects.paths)
    # A path may be one of a list, follow an @, or be the near half of a mount.
    for path in re.split(r"[,=:]", value)[:16]:
        if "/" in path or "." in path or path.startswith(("~", "id_", "@")):
            is_root_or_switch = re.fullmatch(r"/[A-Za-z]?", path)  # as in Windows' `findstr /i`
            effects.read(path.lstrip("@"), deep=not is_root_or_switch or ":" in value)
    if is_password or not ("/" in value or value.startswith(".")):
        del effects.paths[known_paths:]  # it was tried as a path, but is not known to be one


def examine_input(effects: CallEffects, text: str) -> None:
    """Each line may be a command to the program, or an argument for it."""
    code.examine(effects, text)
    code.look_for_guard(effects, text)
    for line in text.split("\n", 64)[:64]:
        first, _, rest = line.strip().partition(" ")
        if verbs.is_destructive(first.lower()) and (first.isupper() or rest.count(" ") < 2):
            effects.add("destroy")
        elif not rest and len(first) < 256 and is_host(first):
            effects.reach([first])
