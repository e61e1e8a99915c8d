"""Seeds that follow from the task, not from the order in which tasks run."""

from hashlib import blake2b

__all__ = ["seed_for"]


def seed_for(seed: int, *task: str | int) -> int:
    return int.from_bytes(blake2b(repr((seed, *task)).encode(), digest_size=4).digest()) >> 1
