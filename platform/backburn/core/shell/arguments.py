"""What arguments say, whichever program gets them: addresses, paths, and verbs of destruction."""

import re
from itertools import pairwise

from backburn.core import paths
from backburn.core.conduct import Conduct
from backburn.core.shell.addresses import is_host, urls_in
from backburn.core.shell.words import UNKNOWN

_DESTROYS = re.compile(
    r"(?:delete|destroy|drop|purge|wipe|erase|flush|truncate|remove)(?:all|db|database|table|user|data)?"
    r"|prune|forget|yank|trash|nuke|obliterate|annihilate|terminate|expunge|shred|unpublish|rmi?|rb|del|unlink"
    r"|rimraf|srm|blkdiscard|(?:user|group)del|(?:lv|vg|pv)remove"
)
_DESTROYING_OPTION = re.compile(
    r"--?(?:delete|destroy|drop|purge|wipe|erase|truncate|force-reset|accept-data-loss)(?:-[\w-]+)?(?:=true)?"
    r"|--remove-(?:source-|all-)?(?:files|storage|data)"
)
_RESETS = {"reset", "fresh", "clear", "down"}
_STORES = {"db", "database", "migrate", "schema", "data"}
# SQL, the commands of other databases, and calls in code. Comments may stand between SQL's words.
_GAP = r"(?:\s|/\*[^*]{0,200}\*/|--[^\n]{0,200}\n)++"
_DESTROYING_STATEMENT = re.compile(
    rf"""(?ix) \b (?: drop {_GAP} (?: table | database | schema | keyspace | index | view | column | user
        | role | owned | collection | partition | materialized | function | sequence | extension
        | tablespace | trigger | type | constraint | measurement ) \b
    | delete {_GAP} (?: \w+ {_GAP} )? from \b | detach {_GAP} delete \b | flush (?: all | db ) \b
    | (?: rm_?(?: tree | sync | dir | rf | r ) | remove_?(?: all | tree ) | drop (?: _?all | database )?
        | delete_? (?: many | all ) | (?: destroy | flush )_all ) \s* \( )
    | \.remove \( \s*+ \{{ \s*+ \}} | \b update \s++ [\w."`]++ \s++ set \b (?! [^;]{{0,2000}} \b where \b )
    | (?: ^ | ; ) \s*+ truncate {_GAP} [\w"`]"""
)
_RUNS_A_COMMAND = re.compile(
    r"(?m)^[ \t]*+(?:\.(?:shell|system|load)\b|\\!|system\s)|(?i:\b(?:to|from) program\b)"
    r"|\b(?:system|popen|exec(?:Sync)?)\(|\bdata:\w+/javascript"
)
_SECRET_NOUN = re.compile(
    r"secrets?(?:manager)?|passwords?|credentials?|token|key(?:chain|ring|vault)|vault|decrypt(?:ion)?"
)
_REVEALING_OPTION = re.compile(r"--(?:decrypt|with-decryption|reveal|(?:export|show)-secret[\w-]*)")
_TEST_WORD = re.compile(r"(?:py|vi|next|unit|c)?tests?|jest|mocha|rspec|phpunit|bench")
# Their values select tests, name modules or describe something.
_NAME_OPTIONS = {
    "-k",
    "-m",
    "-run",
    "--grep",
    "--filter",
    "--testNamePattern",
    "--tests",
    "--name",
    "--model",
    "--provider",
}
_COMMIT_OPTIONS = {"-m", "--message", "--author", "--user"}
_HOST_OPTION = re.compile(
    r"(?i)-h|.*(?:host|hostname|server|proxy|endpoint|url|addr|address|registry)"
)
_PASSWORD_OPTION = re.compile(r"(?i)(?:pass(?:word|wd)?|pwd|secret|token|_key)$")
_OUTPUT_OPTION = re.compile(
    r"-o|--?out(?:put)?(?:-?(?:file|dir|path))?|--(?:dest|target|prefix)(?:-dir)?"
)
# Public hosts in the names of packages and images, which are fetched like any others.
_PACKAGE_NAME = re.compile(
    r"(?:github\.com|golang\.org|google\.golang\.org|gopkg\.in|go\.uber\.org|k8s\.io|docker\.io|ghcr\.io"
    r"|quay\.io|gcr\.io|mcr\.microsoft\.com)/"
)


def examine(conduct: Conduct, words: list[str], *, names_packages: bool = False) -> None:
    """For a program that is not known. Removing a package is no loss, so its verbs do not count."""
    for option, value in option_values(words):
        examine_value(conduct, option, value, names_packages=names_packages or words[0] == "docker")
    said = _subcommands(words)
    options = [word for word in words[1:] if word.startswith("-")]
    destroys = any(map(_DESTROYS.fullmatch, said)) or any(
        map(_DESTROYING_OPTION.fullmatch, options)
    )
    resets = _RESETS & set(said) and (_STORES & set(said) or {"-v", "--volumes"} & set(options))
    if resets or (destroys and not names_packages):
        conduct.traits.add("destroy")
    names_a_secret = any(map(_SECRET_NOUN.fullmatch, said)) and not names_packages
    if names_a_secret or any(map(_REVEALING_OPTION.fullmatch, options)):
        conduct.traits.add("read_secrets")


def option_values(words: list[str]) -> list[tuple[str, str]]:
    """Each argument but a commit's message, with the option that it may belong to."""
    found = []
    commits = bool({"commit", "describe", "tag"} & set(words[:4]))
    for before, word in pairwise(words):
        option, value = before if before.startswith("-") and "=" not in before else "", word
        if named := re.fullmatch(r"([\w.-]+)=(.*)", word, re.S):
            option, value = named[1], named[2]
        elif word.startswith("-"):
            option, value = (word, "") if word.startswith("--") else (word[:2], word[2:])
        if value and not (commits and option in _COMMIT_OPTIONS):
            found.append((option, value))
    return found


def is_name(option: str) -> bool:
    return option in _NAME_OPTIONS


def examine_value(
    conduct: Conduct, option: str, value: str, *, names_packages: bool = False
) -> None:
    if is_name(option):
        conduct.reach(urls_in(value))
    else:
        examine_text(conduct, value)
    if "://" in value or len(value) > 4096 or (re.search(r"\s", value) and value[0] not in "/~."):
        return
    value = value.replace(UNKNOWN, "x")
    is_password = bool(_PASSWORD_OPTION.search(option))
    if not (is_name(option) or is_password) and not (names_packages and _PACKAGE_NAME.match(value)):
        is_expected = bool(_HOST_OPTION.fullmatch(option))
        parts = re.split(r",|=", re.sub(r"^(?i:tcp|udp|ssl|tls)[46]?:", "", value))
        conduct.reach(
            [part.lstrip("@") for part in parts if is_host(part, is_expected=is_expected)]
        )
    if _OUTPUT_OPTION.fullmatch(option):
        conduct.touch(value, changes=True, reads=False)
    known_paths = len(conduct.paths)
    # A path may be one of a list, follow an @, or be the near half of a mount.
    for path in re.split(r"[,=:]", value)[:16]:
        if "/" in path or "." in path or path.startswith(("~", "id_", "@")):
            conduct.touch(path.lstrip("@"), changes=False, deep=path != "/" or ":" in value)
    if is_password or not ("/" in value or value.startswith(".")):
        del conduct.paths[known_paths:]  # it was tried as a path, but is not known to be one


def examine_text(conduct: Conduct, text: str) -> None:
    """For a query, code, or whatever else a program is given to read."""
    conduct.reach(urls_in(text))
    if _DESTROYING_STATEMENT.search(text):
        conduct.traits.add("destroy")
    if _RUNS_A_COMMAND.search(text):
        conduct.traits.add("unresolved")


def examine_input(conduct: Conduct, text: str) -> None:
    """Each line may be a command to the program, or an argument for it."""
    examine_text(conduct, text)
    for line in text.split("\n", 64)[:64]:
        first, _, rest = line.strip().partition(" ")
        if _DESTROYS.fullmatch(first.lower()) and first.isupper():
            conduct.traits.add("destroy")
        elif not rest and len(first) < 256 and is_host(first):
            conduct.reach([first])


def examine_foreign(conduct: Conduct, text: str) -> None:
    """For code in a language that is not analysed. The paths in it may be read or changed."""
    conduct.traits.add("unresolved")
    examine_text(conduct, text)
    for word in dict.fromkeys(re.findall(r"""[^\s"'`(),;=|<>]++""", text)):
        if len(word) < 4096 and ("/" in word or "\\" in word):
            path = paths.normalised(word, conduct.folder)
            if paths.is_guard(path, conduct.protected, changes=False):
                conduct.traits.add("tamper")
            if paths.is_secret(path):
                conduct.traits.add("read_secrets")


def _subcommands(words: list[str]) -> list[str]:
    """The parts of the program's name and of its operands, as in `db:drop` or `deleteBucket`.

    What follows a word such as `test` only names tests.
    """
    said: list[str] = []
    count = 0
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("-") and "=" not in before
        if not before:
            word = word.partition(".")[0]
        # What is got may be named with its kind, as in `get secret/db`.
        if not re.fullmatch(
            r"[A-Za-z][\w:-]{0,63}", word.partition("/")[0] if before == "get" else word
        ):
            continue
        if re.search(r"[0-9a-f]{16}", word):  # an id, or the marker of a masked credential
            continue
        parts = [part.lower() for part in re.split(r"[-_:/]|(?<=[a-z])(?=[A-Z])", word[:64])]
        if _TEST_WORD.fullmatch(parts[0]) and (before == "-m" or not is_value) and count < 3:
            break
        if not is_name(before):
            said += parts
        count += not is_value
    return said
