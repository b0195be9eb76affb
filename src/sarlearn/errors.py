"""The error that users are meant to read."""

from collections.abc import Sequence


class SarlearnError(ValueError):
    """Something is wrong with the input. The message gives the cause and the remedy."""


def listing(lines: Sequence[str], most: int = 20) -> str:
    """Indented lines for a message, cut short when there are many."""
    rest = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in [*lines[:most], *rest])
