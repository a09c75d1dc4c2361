"""TLS termination, with the operator's certificate or one issued by a local CA."""

import os
import ssl
from pathlib import Path

from inferproof_base.errors import ConfigError
from inferproof_reference.config import Tls

CA_CERTIFICATE, CA_KEY = "ca.pem", "ca-key.pem"


def server_context(tls: Tls, host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if tls.local_ca:
            _issue(context, tls.local_ca, host)
        elif tls.certificate:
            context.load_cert_chain(tls.certificate, tls.private_key, password="")
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(
            f"Cannot set up TLS: {getattr(error, 'strerror', None) or error}",
            got=str(tls.local_ca or f"{tls.certificate} and {tls.private_key}"),
            fix="Give a PEM certificate with its unencrypted key, or a local_ca folder that you can write to.",
        ) from None
    return context


def _issue(context: ssl.SSLContext, folder: Path, host: str) -> None:
    """The CA is kept in its folder, so clients trust it once and across restarts."""
    import trustme  # slow to import

    certificate, key = folder / CA_CERTIFICATE, folder / CA_KEY
    if certificate.exists():
        authority = trustme.CA.from_pem(certificate.read_bytes(), key.read_bytes())
    else:
        authority = trustme.CA(organization_name="inferproof local CA")
        folder.mkdir(parents=True, exist_ok=True)
        with open(key, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(authority.private_key_pem.bytes())
        certificate.write_bytes(authority.cert_pem.bytes())
    authority.issue_cert(*{host, "localhost", "127.0.0.1", "::1"}).configure_cert(context)
