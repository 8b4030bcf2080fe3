"""The indexes that pip and uv are set to use."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from backburn.client.confinement.programs import find_program
from backburn.client.confinement.services.addresses import (
    authorization_in,
    basic,
    parse_address,
)
from backburn.client.confinement.services.defaults import Default, ask
from backburn.client.confinement.services.netrc_file import netrc_authorization
from backburn.client.confinement.services.registries import Registry
from backburn.client.confinement.services.settings import (
    Settings,
    Table,
    table_at,
    text_at,
)
from backburn.client.confinement.toml_text import parse_toml, write_toml

_SOURCES = ("index-url", "extra-index-url", "find-links")
_FILES = r"/[^?]*\.(whl|zip|egg|tgz|tar(\.\w+)?)(\.metadata)?"


def python_registries(settings: Settings) -> Iterator[Registry | Default]:
    pip, pip_has_own = _pip(settings)
    uv, uv_has_own = _uv(settings)
    for url, authorization in [*((url, None) for url in pip), *uv]:
        yield from _index(settings, url, authorization)
    if not pip_has_own or (not uv_has_own and find_program("uv", settings.plan)):
        yield partial(_default_index, settings)


def _index(settings: Settings, url: str, authorization: bytes | None = None) -> Iterator[Registry]:
    if not (index := parse_address(url)):
        return
    authorization = authorization or authorization_in(url)
    authorization = authorization or netrc_authorization(settings, index.origin)
    # An index keeps its files beside `simple`. Any others are known by its links.
    folder = index._replace(path=re.sub(r"/\+?simple$", "", index.path))
    end = "/?" if folder != index else "/"
    pages = rf"/?|/[\w.-]+({end}|/index\.html)"
    yield Registry(index, authorization, pages, indexes=pages)
    yield Registry(folder, authorization, _FILES)


def _default_index(settings: Settings) -> Iterator[Registry]:
    pattern = r"(?i)package index \((?:by )?default:?\s+<?(https://[^\s>)]+)"
    url = ask(settings, pattern, *(f"{pip} install --help" for pip in ("pip3", "pip", "uv pip")))
    if not (index := parse_address(url)):
        return
    yield from _index(settings, url)
    yield Registry(index._replace(path="/pypi"), reads="[^?]*/json")  # Poetry's way to ask
    if files := parse_address(f"https://{_file_host(settings)}"):
        yield Registry(files, reads=_FILES)


def _file_host(settings: Settings) -> str:
    """Where the default index keeps its files, to which a lock file leads without the index."""
    folder = ask(settings, r"^pip \S+ from (/.*) \(python", "pip3 --version", "pip --version")
    module = Path("/", folder, "_internal/models/index.py")
    pattern = r'(?m)^(PyPI) = [^)]*file_storage_domain="([\w.-]+)"'
    return text_at(settings.read(module, lambda text: dict(re.findall(pattern, text))), "PyPI")


def _pip(settings: Settings) -> tuple[list[str], bool]:
    """Its sources, and whether one of them replaces the public index."""
    shared = (settings.variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    files = [
        *(Path(folder, "pip/pip.conf") for folder in shared),
        Path("/etc/pip.conf"),
        settings.home / ".pip/pip.conf",
        settings.folder("XDG_CONFIG_HOME", ".config") / "pip/pip.conf",
    ]
    if python := find_program("python3", settings.plan):
        files.append(python.parent.parent / "pip.conf")
    if named := settings.variables.get("PIP_CONFIG_FILE"):
        files = [] if named == "/dev/null" else [*files, settings.plan.workspace / named]
    sections: dict[str, Table] = {"global": {}, "download": {}, "install": {}}
    for file in files:
        table = settings.carry(file, _parse_ini, _write_ini)
        for name, section in sections.items():
            section |= table_at(table, name)
    options = sections["global"] | sections["download"] | sections["install"]
    for name, value in settings.carry_variables("PIP_.*").items():
        options[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    urls = [url for name in _SOURCES for url in options.get(name, "").split()]
    return urls, bool(options.get("index-url"))


def _uv(settings: Settings) -> tuple[list[tuple[str, bytes | None]], bool]:
    """Its sources with their credentials, and whether one of them replaces the public index."""
    files = [Path("/etc/uv/uv.toml"), settings.folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml"]
    if named := settings.variables.get("UV_CONFIG_FILE"):
        files = [settings.plan.workspace / named]
    variables = settings.carry_variables("UV_(DEFAULT_|EXTRA_)?INDEX.*|UV_FIND_LINKS")
    has_own = bool(variables.get("UV_DEFAULT_INDEX") or variables.get("UV_INDEX_URL"))
    sources: list[tuple[str, str]] = []
    for name, value in variables.items():
        if not name.endswith(("_USERNAME", "_PASSWORD")):
            sources += re.findall(r"(?:([\w.-]+)=)?(https?://[^\s,]+)", value)
    for file in files:
        table = settings.carry(file, parse_toml, write_toml)
        for options in (table, table_at(table, "pip")):
            has_own = has_own or "index-url" in options
            sources += [("", str(url)) for name in _SOURCES for url in _listed(options.get(name))]
        for index in _listed(table.get("index")):
            if isinstance(index, dict):
                has_own = has_own or index.get("default") is True
                sources.append((text_at(index, "name"), text_at(index, "url")))
    return [(url, _uv_authorization(name, variables)) for name, url in sources], has_own


def _uv_authorization(index: str, variables: dict[str, str]) -> bytes | None:
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index).upper()
    user, password = (variables.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    return basic(user.encode(), password.encode()) if password else None


def _listed(value: object) -> list[object]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _parse_ini(text: str) -> Table:
    import configparser

    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError from error
    return {
        section: {name.replace("_", "-"): value for name, value in parser.items(section)}
        for section in parser.sections()
    }


def _write_ini(table: Table) -> str:
    lines = []
    for section, options in table.items():
        lines.append(f"[{section}]")
        lines += [f"{name} = {value}".replace("\n", "\n    ") for name, value in options.items()]
    return "\n".join(lines) + "\n"
