"""Records kept on disk, so that memory does not grow with them."""

from array import array
from tempfile import SpooledTemporaryFile

from evalgate.files.text import MB


class Spool:
    """A list of byte strings in a temporary file. All are added before any is read."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=8 * MB)  # noqa: SIM115 - see close
        self._ends = array("q", [0])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def add(self, record: bytes) -> int:
        """Returns the record's index."""
        self._ends.append(self._ends[-1] + self._file.write(record))
        return len(self._ends) - 2

    def __getitem__(self, index: int) -> bytes:
        start, end = self._ends[index], self._ends[index + 1]
        self._file.seek(start)
        return self._file.read(end - start)

    def close(self) -> None:
        self._file.close()
