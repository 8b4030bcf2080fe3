"""What a program's subcommands and options say that it does."""

import re
from itertools import pairwise

from backburn.analysis.effects import CallEffects

_REMOVES = re.compile(r"delete|remove|prune|purge|rm|del|unlink|erase|downgrade")
_DESTROYS = re.compile(
    r"(?:delete|destroy|drop|purge|wipe|erase|flush|truncate|remove)(?:all|db|database|table|user|data|cluster)?"
    r"|prune|forget|yank|trash|nuke|obliterate|annihilate|terminate|expunge|shred|unpublish|g?rmi?|rb|del|unlink"
    r"|rimraf|srm|blkdiscard|(?:user|group)del|(?:lv|vg|pv)remove|downgrade|rollback|undefine|abandon|mke2fs"
)
_DESTROYING_OPTION = re.compile(
    r"--?(?:delete|destroy|drop|purge|wipe|erase|truncate|zap|force-reset|accept-data-loss)(?:-[\w-]+)?(?:=true)?"
    r"|--remove-(?:source-|all-)?(?:files|storage|data)"
)
_RESET = re.compile(r"(?:\w+[:.])*reset")
_EMPTIES = {"reset", "fresh", "refresh", "clear", "clean", "down", "zero"}
_STORES = {"db", "database", "migrate", "schema", "data", "flyway", "restore", "pulumi"}
_WITH_VOLUMES = re.compile(r"-v[a-z]?|--volumes")
_SECRET_NOUN = re.compile(
    r"secrets?(?:manager)?|passwords?|credentials?|token|key(?:chain|ring|vault)|vault|decrypt(?:ion)?"
)
_REVEALING_OPTION = re.compile(r"--(?:decrypt|with-decryption|reveal|(?:export|show)-secret[\w-]*)")
_SENDS = {"push", "publish", "upload", "deploy", "submit", "send", "tunnel", "funnel"}
# With one of these, what is pushed or published stays here, or is only looked at.
_STAYS = {"local", "vendor", "db", "migrate", "drizzle", "get", "describe", "--dry-run", "--help"}
_TEST_WORD = re.compile(r"(?:py|vi|next|unit|c)?tests?(?![a-z]).*|jest|mocha|rspec|phpunit")
_TAKES_TARGETS = re.compile(r"g?make|gradlew?|mvnw?|just|rake|task")
# What follows one of these is the name of something new.
_GENERATOR = re.compile(r"g|generate|new|startapp|makemigrations|make:\w+|\w+\.gen\.\w+")
_INSPECTOR = re.compile(
    r"\w*(?:lint|grep)(?:-cli2?)? .*|[\w-]+-grep .*|coverage (?!run).*|pre-commit run|go doc"
    r"|(?:fd|fdfind|shellcheck|staticcheck|mypy|pyright|flake8|ldd|tokei|cloc|pidof|lsof) .*",
    re.S,
)
_TAKE_NAMES = set(
    "get describe show status log logs list view inspect info capture add create".split()
)
_RUNS_SCRIPTS = re.compile(
    r"npm|yarn|pnpm|bun|composer|rails|mix|node|python[\d.]*|\w+-cli|.*\.\w+"
)
# The rest of such a script's name is what it looks for.
_CHECKER = re.compile(r"(?:check|verify|validate|lint|block|prevent)[-_](?!.*(?:and|then)[-_]).*")
_RUNS_THE_REST = {"-x", "-X", "--exec", "--exec-batch"}
_OFTEN_VALUED = {"-n", "-p", "-pl", "-t", "-b", "-w"}
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]{0,63}|[a-z]+\.(?:reset|drop|rollback|publish)")
_ID = re.compile(r"[0-9a-f]{16}")
_PART_BREAK = re.compile(r"[-_:.,]|(?<=[a-z])(?=[A-Z])")
# Their values select tests, name modules or describe something.
NAME_OPTIONS = set(
    "-k -m -run --grep --filter --testNamePattern --tests --name --model --provider --cov".split()
)


def is_an_inspector(words: list[str]) -> bool:
    """Whether the program checks or searches, so that its operands are only the names of things."""
    if words[0].startswith("fd") and not _RUNS_THE_REST.isdisjoint(words):
        return False
    return bool(_INSPECTOR.fullmatch(f"{words[0]} {''.join(words[1:2])}"))


def only_inspects(words: list[str]) -> bool:
    """Whether it is an inspector, or runs tests."""
    said = words[: 1 if _TAKES_TARGETS.fullmatch(words[0]) else 2]
    return any(map(_TEST_WORD.fullmatch, said)) or is_an_inspector(words)


def is_destructive(word: str) -> bool:
    return bool(_DESTROYS.fullmatch(word))


def examine(effects: CallEffects, words: list[str], *, names_packages: bool = False) -> None:
    """Removing a package is no loss, and a package's name says nothing."""
    subcommands = [] if _only_explains(words) else _subcommands(words)
    if names_packages:
        subcommands = [word for word in subcommands[:2] if not _REMOVES.fullmatch(word)]
    said = {part for word in subcommands for part in _parts(word)}
    options = [word for word in words[1:] if word.startswith("-")]
    empties = _STORES & said and (_EMPTIES & said or "--clean" in options)
    drops_volumes = "down" in said and any(map(_WITH_VOLUMES.fullmatch, options))
    has_option = not names_packages and any(map(_DESTROYING_OPTION.fullmatch, options))
    if _takes_names(words):  # its operands are names, as in `logs drop-old-tables`
        acts = {part for word in subcommands if "-" not in word for part in _parts(word)}
        said = acts | {part for word in subcommands[:3] for part in _parts(word)}
    else:
        acts = said
    has_verb = any(map(is_destructive, acts)) or any(map(_RESET.fullmatch, subcommands[1:3]))
    if empties or drops_volumes or has_option or has_verb:
        effects.add("destroy")
    if any(map(_SECRET_NOUN.fullmatch, said)) or any(map(_REVEALING_OPTION.fullmatch, options)):
        effects.add("read_secrets")


def _takes_names(words: list[str]) -> bool:
    return "".join(words[1:2]) in _TAKE_NAMES and not _runs_tasks(words[0])


def _runs_tasks(program: str) -> bool:
    """Such a program, or a script, may do its work whatever else it is given."""
    return bool(_TAKES_TARGETS.fullmatch(program) or _RUNS_SCRIPTS.fullmatch(program))


def _only_explains(words: list[str]) -> bool:
    """As `tool prune --help` does. With an operand, the option might be just another."""
    count = next((index for index, word in enumerate(words) if word.startswith("-")), 0)
    if count not in (2, 3) or _runs_tasks(words[0]) or not is_destructive(words[count - 1]):
        return False
    if any(is_destructive(part) for word in words[: count - 1] for part in _parts(word)):
        return False
    options = words[count:]
    is_last = options[-1] == "--dry-run" and not "".join(options[-2:-1]).startswith("-")
    return options == ["--help"] or (is_last and "--" not in options)


def sends(words: list[str]) -> bool:
    said = {part for word in _subcommands(words)[:5] for part in _parts(word)}
    if not _SENDS & said or _STAYS & {*said, *words}:
        return False
    return words[:2] != ["dotnet", "publish"]  # which only builds


def _parts(word: str) -> list[str]:
    """As in `db:drop` or `deleteBucket`."""
    return [part.lower() for part in _PART_BREAK.split(word)]


def _subcommands(words: list[str]) -> list[str]:
    """The program's name, and those of its operands that are not plainly names or values."""
    if is_an_inspector(words):
        return []
    said: list[str] = []
    count, takes_targets = 0, _TAKES_TARGETS.fullmatch(words[0])
    for before, word in pairwise(["", *words]):
        is_value = before.startswith("-") and "=" not in before
        if not before:
            word = "check" if _CHECKER.fullmatch(word) else word.partition(".")[0]
        elif "get" in said[:8]:  # as in `get cm,secrets.v1/db`
            word = re.split(r"[/.]", word, maxsplit=1)[0].replace(",", ":")
        generates = _GENERATOR.fullmatch(word) or (before, word) == ("migrations", "add")
        if generates and 0 < count < 4 and not (is_value or takes_targets):
            break
        # An id may be the marker of a masked credential.
        if not _SUBCOMMAND.fullmatch(word) or _ID.search(word):
            continue
        is_test = _TEST_WORD.fullmatch(word) or (count and word == "bench")
        if is_test and (before == "-m" or not is_value) and count < 3 and not takes_targets:
            break
        is_short_value = before in _OFTEN_VALUED and ("-" in word or "_" in word)
        if not (before in NAME_OPTIONS or before == "-o" or is_short_value):
            said.append(word)
        count += not is_value
    return said
