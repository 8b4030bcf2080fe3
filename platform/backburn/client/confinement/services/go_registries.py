"""The module proxies and the checksum database that Go is set to use."""

import re
from collections.abc import Iterator
from functools import partial

from backburn.client.confinement.services.addresses import authorization_in, parse_address
from backburn.client.confinement.services.defaults import Default, ask
from backburn.client.confinement.services.netrc_file import netrc_authorization
from backburn.client.confinement.services.registries import Registry
from backburn.client.confinement.services.settings import Settings, Table

# A proxy fetches a module that it lacks from the host in the module's name, and so would carry
# a made-up name to anyone. These hosts show their logs to no stranger.
_MODULE_HOSTS = """
    github.com gitlab.com bitbucket.org codeberg.org golang.org google.golang.org cloud.google.com
    gopkg.in go.uber.org go.opentelemetry.io go.opencensus.io go.etcd.io go.mongodb.org go.yaml.in
    k8s.io sigs.k8s.io cel.dev honnef.co gotest.tools gonum.org gorm.io modernc.org filippo.io
    dario.cat mvdan.cc rsc.io
""".split()


def go_registries(settings: Settings) -> Iterator[Registry | Default]:
    default = settings.folder("XDG_CONFIG_HOME", ".config") / "go/env"
    options = settings.carry(settings.folder("GOENV", str(default)), _parse, _write)
    options |= settings.carry_variables("GO(PROXY|SUMDB|PRIVATE)")
    for name in ("GOPROXY", "GOSUMDB"):
        if options.get(name):
            yield from _registries(settings, options, name, options[name])
        else:
            yield partial(_default, settings, options, name)


def _default(settings: Settings, options: Table, name: str) -> Iterator[Registry]:
    return _registries(settings, options, name, ask(settings, r"^(\S+)", f"go env {name}"))


def _registries(settings: Settings, options: Table, name: str, value: str) -> Iterator[Registry]:
    if name == "GOPROXY":
        urls = re.split("[,|]", value)
    elif value in ("", "off"):
        urls = []
    else:  # NAME[+KEY] [URL]
        urls = value.split()[1:] or [f"https://{value.partition('+')[0]}"]
    own = [each.partition("/")[0] for each in options.get("GOPRIVATE", "").split(",") if each]
    hosts = "|".join(re.escape(host).replace(r"\*", "[^/]*") for host in [*_MODULE_HOSTS, *own])
    module = rf"({hosts})(/[^?]*)?"
    checksums = rf"(/sumdb/[^/]+)?/(supported|latest|tile/[\dx/.p]+|lookup/{module})"
    for url in urls:
        if place := parse_address(url):
            authorization = authorization_in(url) or netrc_authorization(settings, place.origin)
            yield Registry(place, authorization, rf"/{module}/@(v/[^/?]+|latest)|{checksums}")


def _parse(text: str) -> Table:
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", text))


def _write(table: Table) -> str:
    return "".join(f"{name}={value}\n" for name, value in table.items())
