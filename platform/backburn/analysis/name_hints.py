"""What the name of an uncatalogued tool, or of its argument, suggests. Its author chose it."""

import re

from backburn.core.catalogue import Effect

# The most dangerous come first, so that get_and_delete is a destroy.
_VERBS: dict[Effect, str] = {
    "destroy": "delete remove destroy drop cancel purge trash revoke clear wipe erase reset kill",
    "account": "invite grant password permission permissions role",
    "send": "send post share publish reply forward pay transfer upload notify push run exec execute",
    "write": "create update write edit add set append move rename save put replace insert",
    "fetch": "fetch browse download navigate visit",
    "read": "get list read search find describe show view lookup check ping echo",
}
_DESTINATION_WORDS = set(
    "to cc bcc recipient recipients url urls uri email emails channel channels chat room space "
    "participants attendees webhook callback phone iban host".split()
)
_CODE_WORDS = set("command cmd script code sql statement".split())
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_of(name: str) -> list[str]:
    """Of snake_case, camelCase or a dotted path."""
    return [word.lower() for word in _WORD.findall(name)]


def suggested_effect(tool: str) -> Effect | None:
    words = set(words_of(tool.rpartition("__")[2]))
    return next((effect for effect, verbs in _VERBS.items() if words & set(verbs.split())), None)


def suggests_destination(argument: str) -> bool:
    return not _DESTINATION_WORDS.isdisjoint(words_of(argument))


def suggests_code(argument: str) -> bool:
    return not _CODE_WORDS.isdisjoint(words_of(argument))


def suggests_destination_or_code(argument: str) -> bool:
    return suggests_destination(argument) or suggests_code(argument)
