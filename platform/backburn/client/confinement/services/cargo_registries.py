"""The registries that Cargo is set to use."""

from collections.abc import Iterator

from backburn.client.confinement.services.addresses import address, authorization_in, parse_address
from backburn.client.confinement.services.registries import PUBLIC, Registry
from backburn.client.confinement.services.settings import (
    Settings,
    Table,
    table_at,
    text_at,
)
from backburn.client.confinement.toml_text import parse_toml, write_toml

_CONFIG = r"/config\.json"
_READS = rf"{_CONFIG}|/([12]|3/\w|[\w-]{{2}}/[\w-]{{2}})/[\w-]+"


def cargo_registries(settings: Settings) -> Iterator[Registry]:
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
        yield from (Registry(address(url)) for url in PUBLIC["cargo"])
