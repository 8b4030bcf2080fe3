"""Which of a confined client's changes to its own files may outlast the run. An agent can forge any."""

import json
from typing import Any

# What Claude Code would otherwise ask or announce at every start.
_PREFERENCES = (
    "hasCompletedOnboarding lastOnboardingVersion lastReleaseNotesSeen numStartups theme".split()
)
_LONGEST_PREFERENCE = 64


def parsed(text: str) -> Any:
    return json.loads(text or "{}")


def with_value(text: str, path: list[str], value: object) -> str:
    holder = whole = parsed(text)
    for key in path[:-1]:
        holder = holder.setdefault(key, {})
    holder[path[-1]] = value
    return json.dumps(whole, indent=2)


def changed_preferences(before: str, after: str) -> dict[str, Any]:
    old, new = parsed(before), parsed(after)
    return {
        key: new[key]
        for key in _PREFERENCES
        if key in new and (key not in old or new[key] != old[key]) and _is_plain(new[key])
    }


def _is_plain(value: object) -> bool:
    is_word = isinstance(value, str) and value.replace("-", "").replace(".", "").isalnum()
    return (is_word or isinstance(value, int)) and len(str(value)) <= _LONGEST_PREFERENCE


def refreshed(before: str, after: str, issued: set[str]) -> str | None:
    """A sign-in file with the tokens and times of a refresh, or None if there was none.

    Only a token that the provider was seen to issue is taken. With any other, the person's later
    sessions could run under an attacker's account.
    """
    old, taken = parsed(before), []

    def merged(old: Any, new: Any, key: str = "") -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return {name: merged(value, new.get(name), name) for name, value in old.items()}
        if isinstance(new, str) and new != old and new in issued:
            taken.append(key)
            return new
        is_time = key == "last_refresh" or "expir" in key.lower()
        return new if is_time and type(new) is type(old) and isinstance(new, str | int) else old

    result = merged(old, parsed(after))
    return json.dumps(result, indent=2) if taken else None
