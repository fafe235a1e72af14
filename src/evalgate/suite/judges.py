"""A suite's judges, as they are stored, and its reviewers."""

import tomllib
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evalgate.checks.judged.reviewers import BUILT_IN
from evalgate.core.convert import construct, convert, require_mapping, shape
from evalgate.core.errors import Invalid
from evalgate.core.judging import DEFAULT_JUDGE, EMBEDDINGS, Persona, reviewer_key
from evalgate.files.text import mistake_in, read_text
from evalgate.files.workspace import Workspace
from evalgate.llm.bench import judge_from_variables
from evalgate.llm.judge import JudgeSettings
from evalgate.suite.file import SuiteFile
from evalgate.vcs.git import top_above

USUAL_PERSONAS = ".github/ai-review/agents"


class WrittenPersona(Struct, frozen=True, forbid_unknown_fields=True):
    """A reviewer. With the name of a built-in one and no instructions, it only chooses that one's model."""

    name: str
    description: str = ""
    developer_instructions: str = ""
    instructions: str = ""
    model: str | None = None  # a name under judges, or provider:name
    model_reasoning_effort: str | None = None  # this and the next are for other tools that read such files
    sandbox_mode: str | None = None


def read_judges(file: SuiteFile, workspace: Workspace) -> dict[str, dict[str, Any]]:
    """Each one's options by its name, without secrets."""
    written: dict[tuple[str, ...], Any] = {(key,): file.part(key) for key in (DEFAULT_JUDGE, EMBEDDINGS)}
    with file.noting("judges"):
        require_mapping("judges", named := file.part("judges") or {})
        written |= {("judges", name): options for name, options in named.items()}
    judges = {}
    for place, options in written.items():
        with file.noting(*place):
            if options is None and place == (DEFAULT_JUDGE,):
                options = judge_from_variables(workspace.environment.values)
            if options is not None:
                shaped = shape({"model": options} if isinstance(options, str) else options, JudgeSettings)
                construct({"model": shaped["model"]} if "model" in shaped else {}, JudgeSettings)
                judges[place[-1]] = workspace.environment.set_secrets_aside(shaped)
    return judges


def read_personas(file: SuiteFile, workspace: Workspace) -> list[Persona]:
    """The built-in reviewers, and the suite's, which replace those of the same name."""
    personas = {reviewer_key(persona.name): persona for persona in BUILT_IN}
    entries = file.entries("reviewers")
    for path in [] if any(isinstance(entry, str) for _, entry in entries) else _usual_files(workspace.root):
        with file.noting():
            _add(personas, _read_file(path, personas))
    for place, entry in entries:
        with file.noting(*place):
            for path in workspace.files(entry) if isinstance(entry, str) else ():
                _add(personas, _read_file(path, personas))
            if not isinstance(entry, str):
                _add(personas, _persona(convert(entry, WrittenPersona), personas))
    return list(personas.values())


def _usual_files(root: Path) -> list[Path]:
    """Beside the suite, or at the top of its repository."""
    top = top_above(root) or root
    return sorted((root / USUAL_PERSONAS).glob("*.toml")) or sorted((top / USUAL_PERSONAS).glob("*.toml"))


def _add(personas: dict[str, Persona], persona: Persona) -> None:
    personas[reviewer_key(persona.name)] = persona


def _read_file(path: Path, known: dict[str, Persona]) -> Persona:
    try:
        return _persona(convert(tomllib.loads(read_text(path)), WrittenPersona), known)
    except (tomllib.TOMLDecodeError, Invalid) as error:
        raise mistake_in(path, None, str(error)) from None


def _persona(written: WrittenPersona, known: dict[str, Persona]) -> Persona:
    if not reviewer_key(written.name) or not written.name.isprintable():
        raise Invalid("a reviewer needs a name, on one line.", "name")
    parts = [part.strip() for part in (written.description, written.developer_instructions, written.instructions)]
    if any(parts):
        return Persona(written.name, "\n".join(filter(None, parts)), written.model)
    if reviewer_key(written.name) not in known:
        raise Invalid(f'the reviewer "{written.name}" needs instructions.')
    return replace(known[reviewer_key(written.name)], judge=written.model)
