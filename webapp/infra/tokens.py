"""Random ids and secrets, and the hash under which a secret is stored."""

import hashlib
import secrets

# No i, l, o or u: an id gets read aloud and retyped.
_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def new_id(length: int = 12) -> str:
    """Starts with a letter, so that neither a model nor a spreadsheet takes it for a number."""
    return secrets.choice(_ID_ALPHABET[10:]) + "".join(secrets.choice(_ID_ALPHABET) for _ in range(length - 1))


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
