"""The places on a network that a command's words name."""

import ipaddress
import re
from contextlib import suppress

from backburn.analysis.unknown import as_if_known

_URL = re.compile(r"""(?i)(?<![a-z0-9+.-])([a-z][a-z0-9+.-]{1,20}(?=://)|https?):[^\s"'<>`]++""")
_LOCAL_SCHEME = re.compile(r"(?i)file|unix|npipe|fd|sqlite.*|duckdb|memory|git\+file")
LOOPBACK = re.compile(
    r"(?i)(?:[a-z+]+://(?:[^/@\\?#]*@)?)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(?::\d+)?"
    r"(?:[/?][^\s\\]*)?$"
)
HOSTED_PACKAGE = re.compile(r"(?:github|gitlab|bitbucket|gist):")
_BARE = re.compile(
    r"(?P<user>[\w.+%:-]*@)?(?P<host>[\w-]++(?:\.[\w-]++)++)\.?(?P<port>:\d{1,5}(?![^/]))?(?P<rest>[:/?].*)?",
    re.S,
)
# Most dotted words are files or names in code. These endings mark a host; so does a country's.
_HOST_ENDINGS = frozenset(
    "com net org edu gov mil biz xyz online onion icu ninja club shop tech top site cloud dev website "
    "example invalid".split()
)
# These are also words that code uses, so they count only with more evidence.
_LIKELY_ENDINGS = frozenset(
    "app test info link live run fun pro page space store host click internal "
    "local lan corp zone works world today download email network sh pl rs cc ml pm so".split()
)
_FILE_ENDINGS = frozenset(
    "py js ts md go rb rs sh cs cc hh mm kt pl pm ps so gz xz bz db el ex hs jl ml mk mo po pb pt rc "
    "sv tf ui vb fs in am ac bc ll nb sc wl cu di hx gd id os ir ini env json yaml yml toml conf "
    "config settings requirements compose docker-compose Dockerfile "
    "cfg xml txt properties spec test d".split()
)
# A line's number or a path may follow one of these, as a port or a path would follow a host.
_SOURCE_ENDINGS = frozenset(
    "c h cpp hpp cxx java scala swift dart php lua exs erl clj tsx jsx mjs cjs vue svelte astro html css "
    "scss sql rst tex log csv feature proto pyi ipynb jar zip xcodeproj xcworkspace xcassets framework "
    "lproj bundle git bak old tmp out dist egg".split()
)
_CODE_STARTS = frozenset(
    "com org net io java javax android tests test src self System Microsoft".split()
)


def urls_in(text: str) -> list[str]:
    if ":" not in text:
        return []
    found = _URL.finditer(as_if_known(text))
    urls = (url[0].rstrip(".,;)/") for url in found if not _LOCAL_SCHEME.fullmatch(url[1]))
    return [url for url in urls if not LOOPBACK.match(url) or url.count("://") > 1]


def is_host(word: str, *, is_expected: bool = False) -> bool:
    """Whether it is a host, with any user, port or path. If one `is_expected`, any ending will do."""
    if LOOPBACK.match(word.rpartition("@")[2]):
        return False
    if word.count(":") > 1:
        with suppress(ValueError):
            address = ipaddress.IPv6Address(re.sub(r"^(?:.*@)?\[?|\].*", "", word[:256]))
            return bool(re.search(r"\d", word)) and not address.is_loopback
    bare = _BARE.fullmatch(word.removeprefix("//"))
    if not bare:
        return False
    labels = bare["host"].split(".")
    if all(label.isdigit() for label in labels):
        return len(labels) == 4 and labels[0] != "127" and all(len(label) < 4 for label in labels)
    ending = labels[-1].lower()
    if not ending.isalpha() and not ending.startswith("xn--"):
        return False
    if is_expected or labels[0] == "www":
        return True
    if (
        labels[-2] in _FILE_ENDINGS or labels[0] in _CODE_STARTS
    ):  # settings.yaml.example, org.acme.io
        return ending in _HOST_ENDINGS - {"example", "dev"}
    has_path = (bare["rest"] or "").startswith(("/", "?"))
    if ending in _FILE_ENDINGS - {"test"}:  # app.py:12 is a line in a file
        return ending in _LIKELY_ENDINGS and bool(
            bare["user"] or has_path or bare["port"] in (":80", ":443")
        )
    if ending in _HOST_ENDINGS or len(ending) == 2:
        return True
    if ending in _LIKELY_ENDINGS:
        return bool(len(labels) > 2 or bare["user"] or bare["port"] or has_path)
    if bare["user"] and (bare["rest"] or "").startswith(":"):
        return True
    is_name = ending in _SOURCE_ENDINGS or labels[-1].istitle() or "_" in labels[-2]  # Shop.Api/a
    return not is_name and bool(bare["user"] or bare["port"] or has_path)
