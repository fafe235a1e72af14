"""Making sure that a target from an old checkout is the old system, and runs none of today's code."""

import os
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from evalgate.calls.process import find_command
from evalgate.core.codec import decode
from evalgate.core.errors import EvalGateError
from evalgate.files.environment import Environment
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

    def require(self, loaded: LoadedTarget, environment: Environment) -> None:
        kind, options = loaded.spec.kind, environment.expand(loaded.spec.options)
        start = options.get("start")
        own = (start or options).get("env", {})
        for name, value in {**environment.values, **own, "prompt": options.get("prompt") or ""}.items():
            if any(map(self._names_todays, str(value).split(os.pathsep))):
                raise EvalGateError(f"{_SAME} {name} names today's files. Use a path from the suite's folder.")
        if kind == "http" and not start:
            raise EvalGateError(f"{_SAME} it would call a running service, not the old one. Give the target start.")
        if kind == "command" or start:
            self._require_command((start or options)["run"], environment.values | own)
        if kind == "python" and not any(
            isinstance(p, Path) and p.is_relative_to(self._copy) for p in loaded.target.identity()
        ):
            self.require_modules()
            raise EvalGateError(f"{_SAME} {options['function']} is installed, and not loaded from the repository.")
        self.require_modules()

    def _require_command(self, written: str | list[str], env: Mapping[str, str]) -> None:
        words = (written if isinstance(written, str) else " ".join(written)).split()
        if named := next((word for word in words if Path(word).is_absolute() and self._is_todays(Path(word))), None):
            raise EvalGateError(f"{_SAME} its command names {named}. Use a path from the suite's folder.")
        folders = [self._root / folder for folder in ("", *env.get("PYTHONPATH", "").split(os.pathsep))]
        is_ours = any(self._is_in_copy(word, folder) for word in words for folder in folders)
        if not is_ours and Path(words[0]).name not in _BUILD_TOOLS:
            raise EvalGateError(f"{_SAME} its command names no file of the repository.")
        if any("python" in word or word.endswith(".py") or ":" in word for word in words):
            self._require_packages(Path(find_command(written, self._root, env)[0]), env)

    def _require_packages(self, program: Path, env: Mapping[str, str]) -> None:
        """Those of the Python that runs the program, which may not be ours."""
        python = program if program.name.startswith("python") else program.with_name("python")
        asked = [str(python) if python.exists() else sys.executable, "-c", "import sys; print(*sys.path, sep='\\n')"]
        printed = subprocess.run(asked, cwd=self._root, env=env, stdin=subprocess.DEVNULL, capture_output=True).stdout
        folders = os.fsdecode(printed).splitlines()
        if linked := next(filter(self._names_todays, folders), None):
            raise EvalGateError(f"{_SAME} its Python imports from {linked}, as an editable install does. Uninstall it.")
        for each in distributions(path=folders):
            origin = decode(each.read_text("direct_url.json") or "{}")
            folder = Path(url2pathname(urlparse(origin.get("url", "")).path))
            is_editable = origin.get("dir_info", {}).get("editable") and not _OURS.is_relative_to(folder)
            if is_editable and folder.resolve().is_relative_to(self._repository):
                raise EvalGateError(f"{_SAME} {each.name} is an editable install of today's code. Uninstall it.")

    def _is_in_copy(self, word: str, folder: Path) -> bool:
        """As a file, or as a module such as app.main:api."""
        name = word.partition(":")[0]
        stems = [name, f"{name.replace('.', '/')}.py", name.replace(".", "/")] if name else []
        paths = (Path(os.path.realpath(folder / stem)) for stem in stems)
        return any(path.is_relative_to(self._copy) and os.path.lexists(path) for path in paths)

    def _names_todays(self, text: str) -> bool:
        """Whether it is a path in the repository, to something that the commit has too."""
        path = Path(os.path.realpath(text))
        if not Path(text).is_absolute() or not path.is_relative_to(self._repository) or path == _OURS.parent:
            return False
        old = self._copy / path.relative_to(self._repository)
        return os.path.lexists(old) and os.path.realpath(old) == str(old)

    def _is_todays(self, path: Path) -> bool:
        path = path.resolve()
        is_installed = path.is_relative_to(_OURS) or any((above / "pyvenv.cfg").exists() for above in path.parents)
        is_installed = is_installed or "-packages" in str(path) or path.is_relative_to(sys.prefix)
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
