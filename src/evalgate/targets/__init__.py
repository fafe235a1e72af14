"""Targets: from a request to a response. Each kind is one module, and one line here."""

from evalgate.core.kinds import Kinds
from evalgate.targets.base import Target

TARGETS = Kinds(
    "target",
    Target,
    {
        "model": "evalgate.targets.model:Model",
        "http": "evalgate.targets.http:Http",
        "python": "evalgate.targets.python:Python",
        "command": "evalgate.targets.command:Command",
        "recorded": "evalgate.targets.recorded:Recorded",
        "repository": "evalgate.targets.repository:Repository",
        "simulator": "evalgate.targets.simulator:Simulator",
    },
)
CALLING_NOTHING = ("recorded", "simulator", "repository")  # the kinds that run no code of the user's, and no model
