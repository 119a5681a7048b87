"""Certificates and keys, as text or as the bytes of their files."""

import codecs


def checked_pem(name: str, given: str | bytes, label: str) -> bytes | None:
    """gRPC would only log a bad one, and report the server as unavailable."""
    if not given:
        return None
    pem = given.encode() if isinstance(given, str) else given
    cause = ""
    if isinstance(pem, bytes):
        if f"{label}-----".encode() in pem:
            return pem.removeprefix(codecs.BOM_UTF8)
        cause = _other_encoding(pem)
    raise ValueError(f"{name}: expected a {label} as PEM text{cause}")


def _other_encoding(data: bytes) -> str:
    """Names what Windows' tools save in place of PEM."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ": it is UTF-16; save it as UTF-8"
    # The others are an ASN.1 sequence with an integer in it.
    if not data.startswith(b"\x30") or b"\x02" not in data:
        return ""
    # That of PKCS#12 comes first, and is its version, 3.
    if b"\x02\x01\x03" in data[:8]:
        return ": it is PKCS#12; `openssl pkcs12 -noenc` converts it"
    return ": it is DER; `openssl x509` or `openssl pkey` converts it, with -inform der"
