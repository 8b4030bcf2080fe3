"""The certificate authority of one run. Its key is never written, and only the sandbox trusts it."""

import functools
import os
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from backburn.client.confinement.ip_addresses import address_of, is_localhost

_MOST_HOSTS = 256


class Authority:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"Backburn run {os.urandom(4).hex()}")
        signs_only = x509.KeyUsage(
            digital_signature=False,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=True,
            crl_sign=True,
            encipher_only=False,
            decipher_only=False,
        )
        self.certificate = self._sign(
            self._start(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_only, critical=True)
        )
        """In PEM."""
        self.context_for = functools.lru_cache(_MOST_HOSTS)(self._context_for)

    def _context_for(self, host: str) -> ssl.SSLContext:
        """A server's context for one host. It refuses a handshake that names another."""
        hosts = {host, "localhost", "127.0.0.1", "::1"} if is_localhost(host) else {host}
        names = [
            x509.IPAddress(address) if (address := address_of(each)) else x509.DNSName(each)
            for each in sorted(hosts)
        ]
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = self._sign(
            self._start(_name(host[-64:]), key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
        )

        def check_name(_connection: object, name: str | None, _context: object) -> int | None:
            if name is None or name.lower().rstrip(".") in hosts:
                return None
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = check_name
        context.set_alpn_protocols(["http/1.1"])
        context.num_tickets = 0
        with tempfile.NamedTemporaryFile(dir=self._scratch) as file:  # ssl reads only from files
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            file.write(certificate)
            file.flush()
            context.load_cert_chain(file.name)
        return context

    def _start(self, name: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now, public = datetime.now(UTC), key.public_key()
        return (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(self._name)
            .public_key(public)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=365))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        )

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
