"""What the processes of a `jax.distributed` job tell each other. One process tells itself."""

import jax
import numpy as np


def gather(message: bytes) -> list[bytes]:
    """Every process's message, in the order of the processes. All of them must call this."""
    if jax.process_count() == 1:
        return [message]
    from jax.experimental.multihost_utils import process_allgather

    lengths = process_allgather(np.frombuffer(len(message).to_bytes(8), np.uint8))
    lengths = [int.from_bytes(length.tobytes()) for length in lengths]
    padded = process_allgather(np.frombuffer(message.ljust(max(*lengths, 1)), np.uint8))
    return [row[:length].tobytes() for row, length in zip(padded, lengths, strict=True)]


def agree(fingerprint: str) -> None:
    """Refuse to go on unless all processes were given the same job."""
    if len(set(gather(fingerprint.encode()))) > 1:
        raise ValueError("the processes of this job were given different data or settings")


def total(number: int) -> int:
    """The sum of a number over the processes."""
    return sum(map(int, gather(str(number).encode())))


def least(number: int) -> int:
    """The least of a number over the processes."""
    return min(map(int, gather(str(number).encode())))


def first_holders(held: np.ndarray) -> np.ndarray:
    """Given which items this process holds: the first process that holds each, or -1."""
    everywhere = np.array([np.frombuffer(message, bool) for message in gather(held.tobytes())])
    return np.where(everywhere.any(axis=0), everywhere.argmax(axis=0), -1)
