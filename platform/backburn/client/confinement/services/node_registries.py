"""The registries that npm, pnpm, Yarn and Corepack are set to use."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from backburn.client.confinement.programs import find_program
from backburn.client.confinement.services.addresses import (
    Address,
    authorization_in,
    basic,
    parse_address,
)
from backburn.client.confinement.services.defaults import Default, ask
from backburn.client.confinement.services.registries import Registry
from backburn.client.confinement.services.settings import Settings, Table, table_at, text_at

# Only packages are read unasked. Other paths give out the account's details, and even its token.
_NAME = r"(@[^/?]+/)?[^/?@-][^/?]*"
_READS = (
    r"(?!/auth/(?!-/))"  # Artifactory takes whatever follows for a scope, and gives the token
    rf"((/{_NAME}(/(\d[^/?]*|latest))?/?|/download/@[^?]*|/-/(ping|whoami|npm/v1/keys"
    r"|npm/v1/attestations/[^?]*|package/[^?]*/dist-tags))(\?write=true)?"
    r"|(/[^?]*\.tgz|/-/v1/search)(\?.*)?)"
)
_AUDITS = r"/-/npm/v1/security/(advisories/bulk|audits(/quick)?)"


def node_registries(settings: Settings) -> Iterator[Registry | Default]:
    options = _npm_options(settings)
    urls = [url for name, url in options.items() if re.fullmatch("(@.*:)?registry", name)]
    if "registry" not in options:
        yield partial(_default, settings, options, "npm", "pnpm")
    # A credential is for a registry, even one that only a project's own settings choose.
    listed = {url.partition("//")[2].rstrip("/") for url in urls}
    signed = {name.rpartition(":")[0].rstrip("/") for name in options if name.startswith("//")}
    urls += [f"https:{prefix}" for prefix in sorted(signed) if _is_unlisted(prefix[2:], listed)]
    sources: list[tuple[str, bytes | None]] = [(url, None) for url in urls]
    yarn, yarn_has_own = _yarn(settings)
    sources += yarn
    if not (yarn_has_own or "registry" in options):
        yield partial(_default, settings, options, "yarn")
    corepack = settings.carry_variables("COREPACK_NPM_(REGISTRY|TOKEN)")
    if url := corepack.get("COREPACK_NPM_REGISTRY"):
        sources.append((url, _bearer(corepack.get("COREPACK_NPM_TOKEN", ""))))
    for url, authorization in sources:
        if place := parse_address(url):
            authorization = authorization or authorization_in(url) or _signature(place, options)
            yield Registry(place, authorization, _READS, _AUDITS)


def _default(settings: Settings, options: dict[str, str], *tools: str) -> Iterator[Registry]:
    url = ask(settings, r"^(https://\S+)", *(f"{tool} config get registry" for tool in tools))
    if place := parse_address(url):
        yield Registry(place, _signature(place, options), _READS, _AUDITS)


def _is_unlisted(prefix: str, listed: set[str]) -> bool:
    return not any(f"{each}/".startswith(f"{prefix}/") for each in listed)


def _npm_options(settings: Settings) -> dict[str, str]:
    variables = settings.carry_variables("(?i)p?npm_config_.*")
    overrides = {}
    for variable, value in variables.items():
        name = variable.split("_", 2)[2]
        overrides[name if name.startswith("//") else name.lower()] = value
    files = [Path("/etc/npmrc")]
    if node := find_program("node", settings.plan):
        files.append(node.resolve().parent.parent / "etc/npmrc")
    if "globalconfig" in overrides:
        files.append(settings.home / overrides["globalconfig"])
    pnpm = settings.folder("XDG_CONFIG_HOME", ".config") / "pnpm"
    files += [pnpm / "rc", pnpm / "auth.ini", settings.home / overrides.get("userconfig", ".npmrc")]
    options: Table = {}
    for file in files:
        options |= settings.carry(file, lambda text: _parse_npmrc(text, settings), _write_npmrc)
    return options | overrides


def _signature(place: Address, options: dict[str, str]) -> bytes | None:
    """The credential under the longest prefix of a registry's address, as npm finds it."""
    prefix = f"//{place.origin.authority}{place.path}"
    while prefix != "/":
        for scope in (f"{prefix}/:", f"{prefix}:"):
            if token := options.get(f"{scope}_authToken"):
                return _bearer(token)
            if pair := options.get(f"{scope}_auth"):
                return b"Basic " + pair.encode()
            with suppress(KeyError, ValueError):
                password = b64decode(options[f"{scope}_password"])
                return basic(options[f"{scope}username"].encode(), password)
        prefix = prefix.rpartition("/")[0]
    return None


def _yarn(settings: Settings) -> tuple[list[tuple[str, bytes | None]], bool]:
    """Its sources, and whether one of them replaces its default."""
    classic = settings.carry(settings.home / ".yarnrc", _parse_yarnrc, _write_yarnrc)
    modern = settings.carry(settings.home / ".yarnrc.yml", _parse_yaml, json.dumps)
    variables = settings.carry_variables("YARN_(REGISTRY|NPM_REGISTRY_SERVER|NPM_AUTH_TOKEN)")
    if url := variables.get("YARN_NPM_REGISTRY_SERVER") or variables.get("YARN_REGISTRY"):
        modern["npmRegistryServer"] = url
    if token := variables.get("YARN_NPM_AUTH_TOKEN"):
        modern["npmAuthToken"] = token
    sources: list[tuple[str, bytes | None]] = [
        (url, None) for name, url in classic.items() if name.endswith("registry")
    ]
    scopes, servers = table_at(modern, "npmScopes"), table_at(modern, "npmRegistries")
    tables = [modern, *(table_at(scopes, scope) for scope in scopes)]
    for url in map(str, servers):
        server = f"https:{url}" if url.startswith("//") else url
        tables.append(table_at(servers, url) | {"npmRegistryServer": server})
    for table in tables:
        url, token, pair = (
            settings.expand(text_at(table, name))
            for name in ("npmRegistryServer", "npmAuthToken", "npmAuthIdent")
        )
        user, colon, password = pair.encode().partition(b":")
        identity = basic(user, password) if colon else b"Basic " + user
        sources.append((url, identity if pair else _bearer(token)))
    return sources, "registry" in classic or "npmRegistryServer" in modern


def _bearer(token: str) -> bytes | None:
    return b"Bearer " + token.encode() if token else None


def _parse_npmrc(text: str, settings: Settings) -> Table:
    pairs = re.findall(r"(?m)^[ \t]*([^#;=\s\[]+)[ \t]*=[ \t]*(.*?)(?:[ \t]+[#;].*)?\s*$", text)
    # A variable is filled in only where it will be scrubbed, or where it gives an address.
    return {
        name.strip("\"'"): (
            settings.expand(value) if re.search("^//|registry$|^_", name) else value
        ).strip("\"'")
        for name, value in pairs
    }


def _write_npmrc(table: Table) -> str:
    """Every kind of credential becomes a token, so that the placeholder is sent as it stands."""
    lines = (
        f"{re.sub(':(_auth|_password)$', ':_authToken', name)}={value}\n"
        for name, value in table.items()
        if not name.endswith(":username")
    )
    return "".join(lines)


def _parse_yarnrc(text: str) -> Table:
    return dict(re.findall(r'(?m)^"?([^#\s"]+)"?[ \t]+"?(.*?)"?\s*$', text))


def _write_yarnrc(table: Table) -> str:
    return "".join(
        f'"{name}" {value if value in ("true", "false") else json.dumps(value)}\n'
        for name, value in table.items()
    )


def _parse_yaml(text: str) -> object:
    from ruamel.yaml import YAML  # slow to import
    from ruamel.yaml.error import YAMLError

    try:
        return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    except (YAMLError, TypeError) as error:
        raise ValueError from error
