"""Loading a user's Python functions, and knowing which files they came from."""

import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any
from uuid import uuid4

from evalgate.core.errors import Invalid, describe_with_place, nearest

_IMPORT = re.compile(rb"(?m)\b(?:import|from|require\w*|source)\b.{0,200}")
_IMPORTING = RLock()
_LIVE: set["UserCode"] = set()


class UserCode:
    """The modules that one run imports. `forget` drops them, so that the next run sees any edit."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._modules: dict[str, ModuleType] = {}
        self._search_path: list[Path] = []
        self._already_loaded: set[str] = set()
        self._files: set[Path] = set()

    def function(self, reference: str) -> Callable[..., Any]:
        """The function that "file.py:name" or "package.module:name" names. Raises Invalid."""
        source, _, name = reference.rpartition(":")
        if not source or not name.replace(".", "").isidentifier():
            raise Invalid(f'"{reference}" does not name a function. Write it as "file.py:function".')
        if source not in self._modules:
            self._modules[source] = self._import(source)
        found: Any = self._modules[source]
        for part in name.split("."):
            if not hasattr(found, part):
                guess = nearest(part, dir(found))
                raise Invalid(f'{source} has no "{name}".' + (f' Did you mean "{guess}"?' if guess else ""))
            found = getattr(found, part)
        if not callable(found):
            raise Invalid(f'"{name}" in {source} is not a function.')
        return found  # type: ignore[no-any-return]

    def _import(self, source: str) -> ModuleType:
        path = self._root / source
        if source.endswith(".py") and not path.is_file():
            raise Invalid(f"there is no file {source} beside the suite.")
        with _IMPORTING:
            self._make_way()
            return self._import_afresh(source, path)

    def _make_way(self) -> None:
        """Another suite that runs in this process may have modules of the same names."""
        for other in _LIVE:
            if other._root != self._root:
                other._drop_modules()
        if self not in _LIVE:
            self._already_loaded = set(sys.modules)
            _LIVE.add(self)
        self._search(self._root)
        invalidate_caches()

    def _import_afresh(self, source: str, path: Path) -> ModuleType:
        # Python trusts cached bytecode after an edit of the same size in the same second.
        wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        before = set(sys.modules)
        try:
            module = self._import_file(path.resolve()) if source.endswith(".py") else import_module(source)
        except (Exception, SystemExit) as error:
            raise Invalid(f"importing {source} raised {describe_with_place(error)}") from error
        finally:
            sys.dont_write_bytecode = wrote_bytecode
        self._files.update(path for _, path in _users_modules({*sys.modules} - before | {module.__name__}))
        return module

    def _import_file(self, path: Path) -> ModuleType:
        package = path.parent
        while (package / "__init__.py").is_file():
            package = package.parent
        self._search(package)
        name = ".".join(path.relative_to(package).with_suffix("").parts)
        if package != path.parent:
            return import_module(name)
        if loaded := next((n for n, file in _users_modules({name} - self._already_loaded) if file == path), None):
            return sys.modules[loaded]
        if name in sys.modules or name in sys.stdlib_module_names:
            name = f"{name}_{uuid4().hex}"
        spec = spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _search(self, folder: Path) -> None:
        self._search_path.append(folder)
        sys.path.insert(0, str(folder))

    def files(self) -> set[Path]:
        """The source files that were imported, and those near them that a function might import later."""
        return {file for folder in {path.parent for path in self._files} for file in sources_in(folder)}

    def _drop_modules(self) -> None:
        for name, file in list(_users_modules(set(sys.modules) - self._already_loaded)):
            if any(map(file.is_relative_to, self._search_path)):
                del sys.modules[name]

    def forget(self) -> None:
        if self not in _LIVE:
            return
        with _IMPORTING:
            _LIVE.remove(self)
            self._drop_modules()
            for folder in map(str, self._search_path):
                if folder in sys.path:
                    sys.path.remove(folder)


def sources_in(folder: Path, suffix: str = ".py") -> Iterator[Path]:
    """The source files of a folder, and of those folders in it that are packages or that these files import."""
    own = [path for path in folder.glob(f"*{suffix}") if path.is_file()]
    yield from own
    words = {word for path in own for line in _IMPORT.findall(path.read_bytes()) for word in re.findall(rb"\w+", line)}
    packages = {marker.parent for marker in folder.glob("*/__init__.py")}
    for inner in folder.iterdir():
        if inner in packages or (os.fsencode(inner.name) in words and inner.name != "node_modules"):
            yield from inner.rglob(f"*{suffix}")


def _users_modules(names: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Those of the modules that are neither Python's, EvalGate's nor an installed library's."""
    ours = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
    for name in names:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
        if file.endswith(".py") and "-packages" not in file and not file.startswith(ours):
            yield name, Path(file).resolve()
