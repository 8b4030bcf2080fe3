"""The registries that Cargo is set to use."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from backburn.client.confinement.services.addresses import authorization_in, parse_address
from backburn.client.confinement.services.defaults import Default
from backburn.client.confinement.services.registries import Registry
from backburn.client.confinement.services.settings import (
    Settings,
    Table,
    table_at,
    text_at,
)
from backburn.client.confinement.toml_text import parse_toml, write_toml

_CONFIG = r"/config\.json"
_READS = rf"{_CONFIG}|/([12]|3/\w|[\w-]{{2}}/[\w-]{{2}})/[\w-]+"


def cargo_registries(settings: Settings) -> Iterator[Registry | Default]:
    folder = settings.folder("CARGO_HOME", ".cargo")
    registries: dict[str, Table] = {}
    sources: Table = {}
    for name in ("config.toml", "config", "credentials.toml", "credentials"):
        table = settings.carry(folder / name, parse_toml, write_toml)
        sources |= table_at(table, "source")
        for registry in table_at(table, "registries"):
            options = registries.setdefault(registry.upper().replace("-", "_"), {})
            options |= table_at(table, "registries", registry)
    for name, value in settings.carry_variables("CARGO_REGISTRIES_.*_(INDEX|TOKEN)").items():
        registry, _, option = name.removeprefix("CARGO_REGISTRIES_").rpartition("_")
        registries.setdefault(registry, {})[option.lower()] = value
    indexes = [(text_at(each, "index"), text_at(each, "token")) for each in registries.values()]
    indexes += [(text_at(sources, name, "registry"), "") for name in sources]
    for url, token in indexes:
        if index := parse_address(url.removeprefix("sparse+")):
            authorization = token.encode() or authorization_in(url)
            yield Registry(index, authorization, _READS, indexes=_CONFIG)
    if not text_at(sources, "crates-io", "replace-with"):
        yield partial(_used_before, settings, folder)


def _used_before(settings: Settings, folder: Path) -> Iterator[Registry]:
    """Cargo cannot be asked, but it keeps each index that it has read in a folder named HOST-HASH."""
    for config in filter(settings.is_trusted, folder.glob("registry/index/*/config.json")):
        if index := parse_address(f"https://{config.parent.name.rpartition('-')[0]}"):
            yield Registry(index, reads=_READS, indexes=_CONFIG)
