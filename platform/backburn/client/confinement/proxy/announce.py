"""Telling the programs in the sandbox where the proxy is, and to trust the run's authority."""

import re
import shutil
import warnings
from contextlib import suppress

from cryptography import x509

from backburn.client.confinement.plan import GENERATED, PROXY_PORT, Plan
from backburn.client.confinement.proxy.trust import BUNDLE_VARIABLES, Roots, system_bundles

_BUNDLE, _AUTHORITY = GENERATED / "ca-bundle.pem", GENERATED / "ca.pem"
_JAVA_STORE = GENERATED / "ca.p12"
_TOOLS_OWN = re.compile(r"(npm_config|yarn|pip|cargo|global_agent)_(https?_)?proxy|ftp_proxy", re.I)
_EXCEPTIONS = re.compile(r"(\w+_)?no_?proxy", re.I)


def announce(plan: Plan, authority: bytes, roots: Roots) -> None:
    proxies = ["http_proxy", "https_proxy", "all_proxy"]
    proxies += [*map(str.upper, proxies), *filter(_TOOLS_OWN.fullmatch, plan.outside)]
    exceptions = ["no_proxy", "NO_PROXY", *filter(_EXCEPTIONS.fullmatch, plan.outside)]
    plan.variables |= dict.fromkeys(proxies, f"http://127.0.0.1:{PROXY_PORT}")
    plan.variables |= dict.fromkeys(exceptions, "")
    plan.variables["NODE_USE_ENV_PROXY"] = "1"  # without it, Node's own fetch ignores the others
    # A proxy cannot refuse a connection for a server that is not up yet, only reset it. This makes
    # `curl --retry` try again after that, and does nothing without that option.
    if (curlrc := plan.home / ".curlrc") not in plan.readable:
        plan.files[curlrc] = b"retry-all-errors\n"

    # The usual roots stay, for tunnelled hosts. Programs on GnuTLS read only the system's file.
    bundle = b"\n".join([authority.strip(), *roots.certificates, b""])
    plan.files |= dict.fromkeys([_BUNDLE, *system_bundles()], bundle)
    plan.variables |= dict.fromkeys(BUNDLE_VARIABLES, str(_BUNDLE))
    plan.files[_AUTHORITY] = authority
    if not plan.tunnelled:  # Node parses this file each time it starts, and has roots of its own
        plan.variables["NODE_EXTRA_CA_CERTS"] = str(_AUTHORITY)

    if plan.outside.get("JAVA_HOME") or shutil.which("java", path=plan.outside.get("PATH")):
        _announce_to_java(plan, [authority, *(roots.certificates if plan.tunnelled else [])])


def _announce_to_java(plan: Plan, trusted: list[bytes]) -> None:
    """Java reads neither the variables nor PEM."""
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    entries = []
    for number, each in enumerate(trusted):
        # Some old roots break today's rules.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            certificate = x509.load_pem_x509_certificate(each)
            entries.append(pkcs12.PKCS12Certificate(certificate, b"%d" % number))
    plan.files[_JAVA_STORE] = pkcs12.serialize_java_truststore(entries, NoEncryption())
    options = [f"-Djavax.net.ssl.trustStore={_JAVA_STORE}", "-Dhttp.nonProxyHosts="]
    for scheme in ("http", "https"):
        options += [f"-D{scheme}.proxyHost=127.0.0.1", f"-D{scheme}.proxyPort={PROXY_PORT}"]
    # The engineer's options for a company's proxy may hold its password.
    given = plan.outside.get("JAVA_TOOL_OPTIONS", "").split()
    kept = [each for each in given if not re.search("proxy|password", each, re.I)]
    plan.variables["JAVA_TOOL_OPTIONS"] = " ".join(kept + options)
