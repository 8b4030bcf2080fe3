"""When `docker compose` uses a file of variables without showing it."""

import re

_VARIABLES_FILE = r" --env-file[ =](?:\./)?(?:\w[\w-]*+/)*+\.env(?:\.[\w.-]++)?+(?= )"
_FILE_OR_NAME = r" (?:-[fp]|--file|--profile|--project-name) [\w.][\w./-]*+"
# Not `config`, `run` or `exec`, which can print the variables.
_COMPOSE = re.compile(
    rf"docker[ -]compose(?:{_FILE_OR_NAME}|{_VARIABLES_FILE})++"
    r" (?:up|down|build|pull|ps|logs|start|stop|restart)(?= |$)"
)


def without_projects_variables(words: list[str]) -> list[str]:
    """Compose reads the project's `.env` whether or not it is named, and shows none of it."""
    found = _COMPOSE.match(" ".join(words))
    if not found or words[: found[0].count(" ") + 1] != found[0].split(" "):
        return words
    return re.sub(_VARIABLES_FILE, "", found[0]).split(" ") + words[found[0].count(" ") + 1 :]
