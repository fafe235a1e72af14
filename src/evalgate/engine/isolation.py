"""Making sure that a target from an old checkout is the old system, and runs none of today's code."""

import sys
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from evalgate.core.codec import decode
from evalgate.core.errors import EvalGateError
from evalgate.suite.target import LoadedTarget

_OURS = Path(__file__).resolve().parents[1]
_BUILD_TOOLS = ("npm", "pnpm", "yarn", "make", "cargo", "go", "dotnet", "mvn", "gradle", "uv", "poetry", "docker")
_SAME = "The baseline would be the candidate itself:"


class Isolation:
    """Its methods raise EvalGateError."""

    def __init__(self, root: Path, copy: Path, repository: Path) -> None:
        """`root` is the suite's folder in the `copy`."""
        self._root, self._copy, self._repository = root, copy, repository
        self._seen = set(sys.modules)

    def require(self, loaded: LoadedTarget) -> None:
        kind, options = loaded.spec.kind, loaded.spec.options
        start = options.get("start")
        if kind == "http" and not start:
            raise EvalGateError(f"{_SAME} it would call a running service, not the old one. Give the target start.")
        if kind == "command" or start:
            self._require_command(start["run"] if start else options["run"])
        if kind == "python" and not any(
            isinstance(p, Path) and p.is_relative_to(self._copy) for p in loaded.target.identity()
        ):
            self.require_modules()
            raise EvalGateError(f"{_SAME} {options['function']} is installed, and not loaded from the repository.")
        self.require_modules()

    def _require_command(self, written: str | list[str]) -> None:
        words = written.split() if isinstance(written, str) else written
        if named := next((word for word in words if Path(word).is_absolute() and self._is_todays(Path(word))), None):
            raise EvalGateError(f"{_SAME} its command names {named}. Use a path from the suite's folder.")
        if not any(self._is_in_copy(word) for word in words) and Path(words[0]).name not in _BUILD_TOOLS:
            raise EvalGateError(f"{_SAME} its command names no file of the repository.")
        for each in (
            distributions() if any("python" in word or word.endswith(".py") or ":" in word for word in words) else ()
        ):
            origin = decode(each.read_text("direct_url.json") or "{}")
            folder = Path(url2pathname(urlparse(origin.get("url", "")).path))
            is_editable = origin.get("dir_info", {}).get("editable") and not _OURS.is_relative_to(folder)
            if is_editable and folder.resolve().is_relative_to(self._repository):
                raise EvalGateError(f"{_SAME} {each.name} is an editable install of today's code. Uninstall it.")

    def _is_in_copy(self, word: str) -> bool:
        """As a file, or as a module such as app.main:api."""
        name = word.partition(":")[0]
        stems = [name, f"{name.replace('.', '/')}.py", name.replace(".", "/")] if name else []
        return not Path(word).is_absolute() and any((self._root / stem).exists() for stem in stems)

    def _is_todays(self, path: Path) -> bool:
        path = path.resolve()
        is_installed = "-packages" in str(path) or path.is_relative_to(_OURS) or path.is_relative_to(sys.prefix)
        return path.is_relative_to(self._repository) and not is_installed

    def require_modules(self) -> None:
        """Also after each call, since a function may import when it runs."""
        if len(sys.modules) == len(self._seen):
            return
        for name in sorted(set(sys.modules) - self._seen):
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if file and self._is_todays(Path(file)):
                advice = "as an editable install does. Uninstall it, and put its folder on PYTHONPATH"
                raise EvalGateError(f"{_SAME} it imports {name} from today's files, {advice}.")
            in_copy = ((self._copy / folder / name / "__init__.py").is_file() for folder in (".", "src"))
            if file and "-packages" in file and "." not in name and any(in_copy):
                raise EvalGateError(f"{_SAME} it imports the installed {name}. Put its folder on PYTHONPATH.")
        self._seen = set(sys.modules)
