"""Locking and writing the files that hold finished work."""

import errno
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP}


@contextmanager
def locked(path: Path, if_taken: str) -> Iterator[None]:
    """Hold a lock that ends with this process, however it ends, or raise `if_taken`."""
    with ExitStack() as stack:
        try:
            # A marker file in place of flock would outlive a killed job, and block its resume.
            stack.enter_context(FileLock(path, timeout=0, fallback_to_soft=False))
        except Timeout:
            raise BlockingIOError(if_taken) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            warnings.warn(
                f"{path} cannot be locked, since its file system has no flock. Make sure that only "
                "one run at a time writes there.",
                stacklevel=1,
            )
        yield


@contextmanager
def naming(what: object, advice: str = "") -> Iterator[None]:
    """Say what could not be written: the error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {what}: {error.strerror}{advice}") from None


def sync_folder(folder: Path) -> None:
    """Make a new file's name last through a power cut, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
