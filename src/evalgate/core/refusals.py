"""Why the web app will not do what it was asked. A value that cannot be used is `Invalid` instead."""

from evalgate.core.errors import EvalGateError


class Refused(EvalGateError):
    status = 400


class SignedOut(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooMany(Refused):
    status = 429
