"""Seeds that are derived from names, and so do not depend on what ran before."""

import hashlib


def derive_seed(*names: object) -> int:
    """Hash `names` to a 32-bit seed that is identical on every machine."""
    digest = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:4])


def hash_to_unit_interval(*names: object) -> float:
    """Hash `names` to a uniformly distributed number in [0, 1)."""
    return derive_seed(*names) / 2**32
