"""What targets and checks may reach outside the store."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from evalgate.core.errors import Invalid
from evalgate.files.code import UserCode
from evalgate.files.environment import Environment


class Workspace(ExitStack):
    """A suite's folder, environment and Python code, for the length of a run.

    What is pushed on it is cleaned up when the run ends.
    """

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root
        self.environment = Environment(root)
        self.code = UserCode(root)

    def __enter__(self) -> Self:
        self.enter_context(self.environment.lent())
        self.callback(self.code.forget)
        return self

    def file(self, name: str) -> Path:
        """The file of this name, from the suite's folder. Raises Invalid."""
        path = self.root / name
        if not path.is_file():
            raise Invalid(f"there is no file {name}. Paths start from the folder of the suite file.")
        return path
