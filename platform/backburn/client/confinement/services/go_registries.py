"""The module proxies and the checksum database that Go is set to use."""

import re
from collections.abc import Iterator

from backburn.client.confinement.services.addresses import authorization_in, parse_address
from backburn.client.confinement.services.netrc_file import netrc_authorization
from backburn.client.confinement.services.registries import PUBLIC, Registry
from backburn.client.confinement.services.settings import Settings, Table

# A proxy fetches a module that it lacks from the host in the module's name, and so would carry
# a made-up name to anyone. These hosts show their logs to no stranger.
_MODULE_HOSTS = """
    github.com gitlab.com bitbucket.org codeberg.org golang.org google.golang.org cloud.google.com
    gopkg.in go.uber.org go.opentelemetry.io go.opencensus.io go.etcd.io go.mongodb.org go.yaml.in
    k8s.io sigs.k8s.io cel.dev honnef.co gotest.tools gonum.org gorm.io modernc.org filippo.io
    dario.cat mvdan.cc rsc.io
""".split()


def go_registries(settings: Settings) -> Iterator[Registry]:
    default = settings.folder("XDG_CONFIG_HOME", ".config") / "go/env"
    options = settings.carry(settings.folder("GOENV", str(default)), _parse, _write)
    options |= settings.carry_variables("GO(PROXY|SUMDB|PRIVATE)")
    urls = re.split("[,|]", options.get("GOPROXY") or ",".join(PUBLIC["go"]))
    database = options.get("GOSUMDB", "").split()  # NAME[+KEY] [URL]
    if not database:
        urls += PUBLIC["go checksums"]
    elif database != ["off"]:
        urls += database[1:] or [f"https://{database[0].partition('+')[0]}"]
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
