"""When a command uses the project's file of variables without showing it."""

import re

_VARIABLES_FILE = r" --env-file[ =](?:\./)?(?:\w[\w-]*+/)*+\.env(?:\.[\w.-]++)?+(?= )"
_FILE_OR_NAME = r" (?:-[fp]|--file|--profile|--project-name) [\w.][\w./-]*+"
_SETUP = rf"(?:{_VARIABLES_FILE}| (?:run|watch|-A|--watch|--hot|--allow-[a-z]++)(?= ))++"
_USES = (
    # Not `config`, `run` or `exec`, which can print the variables.
    rf"docker[ -]compose(?:{_FILE_OR_NAME}|{_VARIABLES_FILE})++"
    r" (?:up|down|build|pull|ps|logs|start|stop|restart)",
    rf"(?:node|tsx){_SETUP} [\w.][\w./-]*+",
    # These can also run any other program, such as `printenv`, or a package from anywhere.
    rf"(?:bun|deno){_SETUP} (?:[\w.][\w./-]*\.[cm]?[jt]sx?|test|dev|start|build)",
    rf"uv run{_VARIABLES_FILE} (?:(?:python3? )?[\w.][\w./-]*\.py(?! shell)|pytest|uvicorn)",
)
_USE = re.compile(rf"(?:{'|'.join(_USES)})(?= |$)")
LOADERS = {"docker", "docker-compose", "node", "tsx", "bun", "deno", "uv"}


def without_projects_variables(words: list[str]) -> list[str]:
    """Compose reads `.env` whether or not it is named, and a script could load it by itself."""
    found = _USE.match(" ".join(words))
    if not found or words[: found[0].count(" ") + 1] != found[0].split(" "):
        return words
    return re.sub(_VARIABLES_FILE, "", found[0]).split(" ") + words[found[0].count(" ") + 1 :]
