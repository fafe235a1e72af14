"""The pace at which requests start."""

import asyncio
from time import monotonic

STREAK = 16  # 429s in a row that show a limit; at random, one in five gives that once in 10^11
FIRST_GAP = 0.002
LONGEST_WAIT = 0.25
WIDEN, NARROW = 1.2, 0.95  # at a true limit these settle where about one request in five is refused
LAPSE = 10.0  # seconds after which the server must show again that it has a limit


class Pacer:
    """Spaces requests to a stated rate, and to a limit that the server turns out to have.

    Scattered 429s do not slow anything, since slowing would not cure them. An unbroken streak
    shows a spent allowance, and from then on the gap between requests follows the server's answers.
    """

    def __init__(self, per_second: float | None) -> None:
        self._stated_gap = 1 / per_second if per_second else 0.0
        self._gap = 0.0
        self._streak = 0
        self._lapses_at = self._last_start = 0.0
        self._queue = asyncio.Lock()

    @property
    def is_pacing(self) -> bool:
        return bool(self._gap or self._stated_gap)

    async def wait(self) -> None:
        async with self._queue:
            backed_off = min(self._gap * WIDEN ** min(self._streak, 50), LONGEST_WAIT)
            gap = max(self._stated_gap, backed_off)
            due = self._last_start + gap
            if (early := due - monotonic()) > 0:
                await asyncio.sleep(early)
            # Counting from when it was due keeps the timer's lateness from adding up.
            self._last_start = max(due, monotonic() - FIRST_GAP)

    def accepted(self) -> None:
        self._streak = 0
        if self._gap:
            self._gap = self._gap * NARROW if monotonic() < self._lapses_at else 0.0

    def throttled(self) -> None:
        self._streak += 1
        if self._gap and self._streak == 1:
            self._gap = min(self._gap * WIDEN, LONGEST_WAIT)
        elif not self._gap and self._streak >= STREAK:
            self._gap, self._streak = FIRST_GAP, 1
            self._lapses_at = monotonic() + LAPSE
