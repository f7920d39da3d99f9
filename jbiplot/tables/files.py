"""Writing a file so that a failure leaves the old one whole."""

import contextlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def real_path(path: str | os.PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def is_stream(path: str | os.PathLike) -> bool:
    """Whether it is a device or a pipe, such as /dev/null, which must not be replaced."""
    place = os.path.expanduser(path)
    return os.path.exists(place) and not os.path.isfile(place) and not os.path.isdir(place)


def check_writable(path: str | os.PathLike) -> None:
    """Raise the error that `replacing` would, as far as that can be known beforehand."""
    target = real_path(path)
    if is_stream(path):
        return
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it has been written to the end."""
    check_writable(path)
    if is_stream(path):
        # Writers of archives seek, which a stream cannot.
        yield (content := io.BytesIO())
        with open(os.path.expanduser(path), "wb") as stream:
            stream.write(content.getbuffer())
        return
    target = real_path(path)
    temporary = target.with_name(f".jbiplot-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        kept = " The earlier file is unchanged." * target.exists()
        problem = type(error)(f"Cannot write {path}: {error.strerror or error}.{kept}")
        problem.errno = error.errno
        raise problem from error
    finally:
        temporary.unlink(missing_ok=True)
