"""The rule for every file: armlearn replaces or deletes only what it can tell that it wrote.

It tells in one of three ways.

- A file that stands alone has a checksum of its content in the fraction of a second of its
  modification time. Nothing is added to the table, nor beside it.
- A `Folder` lists its files' checksums, which still hold when it is copied.
- A file that armlearn reads back, and that users may mend, is known by a `mark` in its content.

A crash or a full disk leaves a file's earlier version whole.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path
from secrets import token_hex
from time import time
from typing import ClassVar

from armlearn.errors import InputError, RunFolderError

LOCK = ".lock"
EARLIER = "earlier"
LEDGER_TITLE = b"# The checksum of each version of a file that armlearn wrote here.\n"
ANY_CONTENT = b""
# NTFS keeps times to 100 ns, and ext4 and APFS to 1 ns.
TICK_NS = 100
SECOND_NS = 10**9

Inputs = Sequence[Path | None]


class UsersFileError(InputError, RunFolderError):
    """A file that may be the user's is in the way. It was left as it is."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} would be overwritten, but {cause}; move it away or, where a command has "
            "it, choose another --out"
        )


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


def require_ours(path: Path, inputs: Inputs = (), mark: bytes | None = None) -> None:
    """Refuse unless `path` is free or matches the pattern `mark`; without one, is as written."""
    if not _is_taken(path, inputs):
        return
    if not (_is_stamped(path) if mark is None else _has_mark(path, mark)):
        raise _not_ours(path)


def write_whole(path: Path, content: bytes, mark: bytes | None = None) -> None:
    """Write a file that stands alone, if `require_ours` allows it."""
    if _holds(path, content):
        return
    require_ours(path, mark=mark)
    _replace(path, content)
    if mark is None:
        # In the second just past, since build tools object to a time in the future.
        modified = (int(time()) - 1) * SECOND_NS + _stamp(path)
        # A file system that keeps no such time only makes the file count as the user's.
        with suppress(OSError):
            os.utime(path, ns=(modified, modified))


class Folder:
    """A folder of results, which may hold the user's files too.

    One that has its `anchor` but no `ledger` was written by release 0.1.0, or copied without its
    hidden files. There the `marks` tell our files from others, but not whether they were edited,
    so each is kept in `earlier/` when it is first replaced.
    """

    ledger: ClassVar[str]
    anchor: ClassVar[str]
    marks: ClassVar[Mapping[str, bytes]]
    """For each file's name, a pattern that its content matches."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111, it leaves an unknown home alone

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def require_ours(self, names: Iterable[str], inputs: Inputs = ()) -> None:
        """Refuse unless each of the files may be replaced."""
        listed = self._listed()
        for name in names:
            if _is_taken(self / name, inputs) and _entry(self / name) not in listed:
                raise _not_ours(self / name)

    def require_room(self, name: str, content: bytes) -> None:
        """Refuse unless `write` would do. A file that already has this content is left alone."""
        if not _holds(self / name, content):
            self.require_ours([name])

    def write(self, name: str, content: bytes) -> None:
        if not _holds(self / name, content):
            self._give_up(name)
            # Listed first, so that a crash cannot leave a file of ours that we do not know.
            self.update_ledger(f"{sha256(content).hexdigest()}  {name}\n".encode())
            _replace(self / name, content)

    def remove(self, name: str) -> None:
        self._give_up(name)
        with writing(self / name):
            (self / name).unlink(missing_ok=True)

    def update_ledger(self, entry: bytes = b"") -> None:
        """Add `entry`. The ledger must exist before the anchor does."""
        listed = self._listed()
        if entry not in listed or not (self / self.ledger).exists():
            _replace(self / self.ledger, listed + entry)

    def _give_up(self, name: str) -> None:
        self.require_ours([name])
        path = self / name
        if path.exists() and b"unchecked " + _entry(path) in self._listed():
            with writing(self / EARLIER):
                (self / EARLIER).mkdir(exist_ok=True)
            write_whole(self / EARLIER / f"{_digest(path)[:8]}-{name}", path.read_bytes())

    def _listed(self) -> bytes:
        """The ledger as it is, or as it would begin."""
        require_ours(self / self.ledger, mark=LEDGER_TITLE)
        if _is_taken(self / self.ledger):
            return (self / self.ledger).read_bytes()
        marks = self.marks if (self / self.anchor).exists() else {}
        found = [name for name, mark in marks.items() if _has_mark(self / name, mark)]
        return LEDGER_TITLE + b"".join(b"unchecked " + _entry(self / name) for name in found)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder if need be, and keep other writers out until this process ends."""
    from filelock import FileLock, Timeout

    # Taking the lock empties its file.
    require_ours(folder / LOCK)
    lock = FileLock(folder / LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire()
        except Timeout:
            raise RunFolderError(
                f"{folder} is in use by another armlearn process; "
                "wait for it to end, or choose another --out"
            ) from None
    with held:
        yield


def _is_taken(path: Path, inputs: Inputs = ()) -> bool:
    """Whether `path` has content. Refuses what is never replaced, whoever wrote it."""
    if path.is_symlink():
        raise UsersFileError(path, "it is a symbolic link")
    if not path.exists():
        return False
    if not path.is_file():
        raise UsersFileError(path, "it is not a plain file")
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise UsersFileError(path, "it is an input too, and may hold measurements")
    return path.stat().st_size > 0


def _not_ours(path: Path) -> UsersFileError:
    cause = "armlearn cannot tell that it wrote the file as it is now, and it may hold measurements"
    return UsersFileError(path, cause)


def _has_mark(path: Path, mark: bytes) -> bool:
    return path.is_file() and bool(re.search(mark, path.read_bytes()))


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _entry(path: Path) -> bytes:
    return f"{_digest(path)}  {path.name}\n".encode()


def _stamp(path: Path) -> int:
    """In ns. Another file has the same by a chance of one in ten million."""
    return int(_digest(path), 16) * TICK_NS % SECOND_NS


def _is_stamped(path: Path) -> bool:
    return path.stat().st_mtime_ns % SECOND_NS == _stamp(path)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".armlearn-{token_hex(8)}.draft")
    with writing(path):
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
