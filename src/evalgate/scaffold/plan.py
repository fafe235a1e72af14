"""The files that a set of choices asks for."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from evalgate.core.codec import digest
from evalgate.core.errors import EvalGateError
from evalgate.scaffold.choices import USUAL_JUDGE, Choices
from evalgate.scaffold.layouts import packs
from evalgate.scaffold.source import named_source, own_source
from evalgate.scaffold.wheel import own_wheel
from evalgate.suite import autoval
from evalgate.suite.file import FILE_NAMES
from evalgate.vcs.git import top_above

SUITE = FILE_NAMES[0]
USUAL_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")

_TEMPLATES = Environment(
    "<%", "%>", "<<", ">>", "<#", "#>",  # since the files hold both GitHub's braces and a suite's
    loader=PackageLoader(__package__),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)  # fmt: skip
_TEMPLATES.filters |= {"shell": shlex.quote, "yaml": lambda value: json.dumps(value, ensure_ascii=False)}


def planned_files(folder: Path, choices: Choices) -> dict[Path, bytes]:
    files = {folder / name: content for name, content in _suite_files(folder, choices).items()}
    has_workflow = choices.layout in ("starter", "suite") if choices.workflow is None else choices.workflow
    return files | (_workflow_files(folder, choices) if has_workflow else {})


def _render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{template}.j2").render(values).encode()


def _suite_files(folder: Path, choices: Choices) -> dict[str, bytes]:
    if choices.layout == "suite" or any((folder / name).exists() for name in FILE_NAMES[1:]):
        return {}  # ours would hide it
    if choices.layout == "autoval":
        return {SUITE: _render("autoval.yaml", model=choices.model or autoval.USUAL_MODEL, layout=autoval)}
    if choices.layout == "aievalgate":
        return {
            SUITE: _render("aievalgate.yaml", scenarios=packs(folder, "scenarios"), records=packs(folder, "records"))
        }
    templates = {
        SUITE: "suite.yaml",
        choices.prompt: "prompt.txt",
        "cases/support.yaml": "support.yaml",
        "cases/security.yaml": "security.yaml",
    }
    if not choices.model:
        templates["stand_in.py"] = "stand_in.py"
    if choices.contracts:
        templates["cases/contracts.yaml"] = "contracts.yaml"
    if choices.reviewers:
        templates |= {f"reviewers/{name}.toml": f"{name}.toml" for name in ("promises", "coverage")}
    if choices.production:
        templates["logs/sample.jsonl"] = "logs.jsonl"
    judge = choices.judge or choices.model or USUAL_JUDGE
    return {name: _render(template, choices=choices, judge=judge) for name, template in templates.items()}


def _workflow_files(folder: Path, choices: Choices) -> dict[Path, bytes]:
    """GitHub reads them only at the top of the repository."""
    top = top_above(folder) or folder
    suite = folder.relative_to(top).as_posix()
    if not suite.isprintable() or re.search(r"\$\{\{|[*?\[\]]", suite):
        raise EvalGateError(f"A workflow cannot name the folder {suite!r}. Rename it, or add --no-workflow.")
    source = named_source(choices.install, top) if choices.install is not None else own_source()
    slug = suite if re.fullmatch(r"[a-z0-9][a-z0-9-]{0,40}", suite) else digest(suite.encode())[:8]
    name = "evalgate" if folder == top else f"evalgate-{slug}"
    values = {
        "name": name,
        "suite": "." if folder == top else f"./{suite}",
        "store": "" if folder == top else f"{suite}/",
        "source": source,
        "secrets": list(dict.fromkeys([*USUAL_KEYS, *choices.secrets])),
        "choices": choices,
        "serves": choices.layout == "aievalgate" and bool(packs(folder, "scenarios")),
    }
    files = {top / f".github/workflows/{name}.yml": _render("workflow.yml", **values)}
    if choices.production:
        files[top / f".github/workflows/{name}-scan.yml"] = _render("scan.yml", **values)
    return files | ({top / source.place: own_wheel()} if source.is_copied else {})
