"""A rate with its interval."""

from msgspec import Struct


class Rate(Struct, frozen=True):
    """A share, with its 95% interval."""

    value: float
    low: float
    high: float
