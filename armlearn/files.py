"""Writing files so that a crash or a full disk leaves the earlier version whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from armlearn.errors import RunFolderError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise RunFolderError(
            f"cannot write {path}: {error.strerror or error}. What was saved before is whole; "
            "make room or choose a writable folder, and run the command again"
        ) from None


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    with writing(path):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
