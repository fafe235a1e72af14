"""A requirement that nothing can decide, kept in sight."""

from evalgate.checks.base import CannotCheck, Check, Grade, Subject


class Unresolved(Check, frozen=True):
    """It never passes. It is an error with this reason, or with `fails`, a failure."""

    reason: str
    fails: bool = False

    def evaluate(self, subject: Subject) -> Grade:
        if self.fails and not self.negate:
            return Grade(False, self.reason)
        raise CannotCheck(self.reason)
