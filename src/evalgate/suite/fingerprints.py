"""What must be unchanged to resume a run."""

from collections.abc import Iterable
from hashlib import file_digest
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from evalgate.core.codec import digest, encode
from evalgate.core.policy import Policy
from evalgate.suite.load import Suite
from evalgate.targets.base import LIMIT_OPTIONS

_CONTENT_OPTIONS = ("body", "params")  # a name such as prompt_key in these is more likely a setting than a secret


def fingerprints(suite: Suite) -> dict[str, str]:
    """A digest of each thing, by the words that name it."""
    environment, loaded, settings = suite.workspace.environment, suite.target, suite.file.settings
    # Without secrets, so that a run that stopped on a wrong key can go on with the right one.
    options = {
        name: environment.expand(value, with_secrets=name in _CONTENT_OPTIONS)
        for name, value in loaded.spec.options.items()
        if name not in LIMIT_OPTIONS
    }
    identity = list(loaded.target.identity())
    files = {part for part in identity if isinstance(part, Path)}
    checks = [(spec.kind, environment.expand(spec.options)) for spec in suite.check_specs]
    things = {
        "the cases": suite.cases_hash.hexdigest(),
        "the suite's checks": [checks, _contents(suite.workspace.code.files() - files)],
        "the policy": _policy(suite.policy),
        "the judges or reviewers": suite.judges and suite.judges.identity(),
        "the number of samples": [suite.samples, settings.samples],
        "the prompt": loaded.prompt,
        "the target's settings": [loaded.spec.kind, options, [part for part in identity if isinstance(part, str)]],
        "the target's code or files": _contents(files),
    }
    return {words: digest(encode(thing)) for words, thing in things.items()}


def _policy(policy: Policy) -> dict[str, Any]:
    """A later field counts only where it is set, so that a run which was stored before it existed can be resumed."""
    usual, fields = asdict(Policy()), list(asdict(policy).items())
    first = Policy.__struct_fields__.index("min_metrics")
    return dict(fields[:first] + [(name, value) for name, value in fields[first:] if value != usual[name]])


def _contents(paths: Iterable[Path]) -> list[str]:
    digests = []
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return sorted(digests)
