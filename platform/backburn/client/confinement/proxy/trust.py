"""Whom TLS trusts: outside, the engineer's own roots; inside, the run's authority as well."""

import asyncio
import os
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from backburn.client.confinement.links import passes_through
from backburn.client.confinement.notices import tell_plainly
from backburn.client.confinement.plan import Plan

BUNDLE_VARIABLES = """
    SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS
    AWS_CA_BUNDLE CARGO_HTTP_CAINFO CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE CODEX_CA_CERTIFICATE
    CONDA_SSL_VERIFY DENO_CERT GRPC_DEFAULT_SSL_ROOTS_FILE_PATH HTTPLIB2_CA_CERTS NIX_SSL_CERT_FILE
    npm_config_cafile
""".split()
"""Each names a file of roots to some program."""

_SYSTEM_BUNDLES = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
]
# Only certificates are taken from a file, which may also hold a private key.
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def system_bundles() -> set[Path]:
    return {Path(name).resolve() for name in _SYSTEM_BUNDLES if Path(name).is_file()}


def _own(plan: Plan, names: Iterable[str | None]) -> Iterator[Path]:
    """Those to which no earlier run can have added an authority."""
    for path in {plan.workspace / name for name in names if name}:
        if not passes_through(path, plan.writable_folders()):
            yield path
        elif os.path.lexists(path):
            tell_plainly(
                f"Backburn ignores the certificates in {str(path)!a}, since the command can change "
                "them. If you need them, keep them outside the workspace."
            )


class Roots:
    """The system's, those that the engineer's variables name, and those in `more_files`."""

    def __init__(self, plan: Plan, more_files: list[Path]) -> None:
        names = [plan.outside.get(name) for name in BUNDLE_VARIABLES]
        names.append(ssl.get_default_verify_paths().openssl_cafile)
        files = system_bundles() | {path.resolve() for path in (*_own(plan, names), *more_files)}
        for folder in _own(plan, plan.outside.get("SSL_CERT_DIR", "").split(":")):
            if not any(file.parent == folder for file in files):
                files.update(folder.glob("*.[0-9]"))
        found: list[bytes] = []
        for file in sorted(files):
            with suppress(OSError):
                found += _CERTIFICATE.findall(file.read_bytes()) if file.is_file() else []
        self.certificates = list(dict.fromkeys(found))
        """In PEM."""
        self._loading: asyncio.Future[ssl.SSLContext] | None = None

    async def context(self) -> ssl.SSLContext:
        """For connections to the outside. Loading takes tens of milliseconds, so it is put off."""
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(self._load))
        return await asyncio.shield(self._loading)

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as curl does
        for certificate in self.certificates:
            with suppress(ssl.SSLError, ValueError):  # one broken root must not lose the others
                context.load_verify_locations(cadata=certificate.decode())
        return context
