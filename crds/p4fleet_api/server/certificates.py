"""Self-signed certificates, for the webhook, streams and the local cluster."""

from datetime import timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from p4fleet_api.model import now

_VALID = timedelta(days=3650)


def self_signed(host: str, *addresses: str) -> tuple[str, str]:
    """A certificate for that host, those addresses and loopback, and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "p4fleet")])
    by_address = [x509.IPAddress(ip_address(address)) for address in ("127.0.0.1", *addresses)]
    hosts = x509.SubjectAlternativeName([x509.DNSName(host), *by_address])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now() - timedelta(days=1))
        .not_valid_after(now() + _VALID)
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem).decode(), private.decode()
