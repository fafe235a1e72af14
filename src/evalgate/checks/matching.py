"""Pairing expected calls with those that were made."""

from collections.abc import Sequence

Fits = Sequence[Sequence[int]]  # for each expected call, the calls that would meet it, in order


def pair_in_any_order(fits: Fits) -> dict[int, int]:
    """As many pairs as there can be, from expected to made. A greedy choice could take a call that another needs."""
    pairs: dict[int, int] = {}
    holders: dict[int, int] = {}
    for start in range(len(fits)):
        reached_from: dict[int, int] = {}
        queue, free = [start], None
        for expected in queue:
            for call in fits[expected]:
                if call not in reached_from and free is None:
                    reached_from[call] = expected
                    if call in holders:
                        queue.append(holders[call])
                    else:
                        free = call
            if free is not None:
                break
        while free is not None:  # each one on the way back takes the call that it reached, and gives up its own
            expected = holders[free] = reached_from[free]
            pairs[expected], free = free, pairs.get(expected)
    return pairs


def pair_in_order(fits: Fits) -> dict[int, int]:
    """Each with the first call that follows the last pair's."""
    pairs, last = {}, -1
    for expected, calls in enumerate(fits):
        if (call := next((call for call in calls if call > last), None)) is not None:
            pairs[expected] = last = call
    return pairs
