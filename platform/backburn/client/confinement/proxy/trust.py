"""Whom TLS trusts: outside, the engineer's own roots; inside, the run's authority as well."""

import asyncio
import re
import ssl
from contextlib import suppress
from pathlib import Path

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


class Roots:
    """Read at launch, since a file that a variable names may be one that the agent can write."""

    def __init__(self, environment: dict[str, str], more_files: list[Path]) -> None:
        names = [environment.get(name) for name in BUNDLE_VARIABLES]
        names.append(ssl.get_default_verify_paths().openssl_cafile)
        files = system_bundles() | {Path(name).resolve() for name in [*names, *more_files] if name}
        for folder in environment.get("SSL_CERT_DIR", "").split(":"):
            if folder and not any(file.parent == Path(folder) for file in files):
                files.update(Path(folder).glob("*.[0-9]"))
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
