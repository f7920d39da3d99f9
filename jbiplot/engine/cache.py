"""Keeping compiled kernels between processes, in a folder that only this user can write to.

JAX reads and writes the entries. It neither checks the folder nor replaces an entry that a crash
has cut short, and its size limit locks and scans the folder for every entry, so those jobs are
done here, once for each process.
"""

import contextlib
import os
import re
import stat
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from ..tables import InputError
from ..tables.files import real_path

MOST_BYTES = 2**28
VARIABLE = "JBIPLOT_CACHE"
"""Names another folder, or is "off"."""

_OFF = "off", "0", "no", "false"
_ENTRY = re.compile(r".+-[0-9a-f]{64}-cache")
_GPU_TUNING = "xla_gpu_per_fusion_autotune_cache_dir"
_STAMP = "checked"
"""Entries that have not changed since this file's time are known to be whole."""
_CLOCK_SLACK = 2


class UnsafeFolder(PermissionError):
    """Whoever can write to a cache can run code as its user."""


def cache_compilations(folder: str | os.PathLike | None = None) -> Path | None:
    """Keep compiled kernels in a private `folder`, so that later processes compile nothing.

    This sets JAX's cache for the whole process. By default the folder is JBIPLOT_CACHE, or else one
    that JAX has already been given, or else jbiplot's in the user's cache folder.

    Returns:
        The folder; or None if the cache is off, and with a warning if the folder is of no use.
    """
    try:
        return start(folder)
    except OSError as error:
        warnings.warn(f"Compiled kernels are not kept. {error}", stacklevel=2)
        return None


def start(folder: str | os.PathLike | None = None) -> Path | None:
    """`cache_compilations`, with an OSError in place of the warning."""
    if not isinstance(folder, str | os.PathLike | None) or folder == "":
        raise InputError(f"folder must be the name of a folder, not {folder!r}.")
    is_allowed = jax.config.values["jax_enable_compilation_cache"]
    if not is_allowed or (folder is None and is_off()):
        return None
    path = None if folder else users_own_folder()
    if path is None:
        path = chosen_folder(folder)
        make_private(path)
        _tidy(path)
        if jax.config.values["jax_compilation_cache_dir"] != str(path):
            jax.config.update("jax_compilation_cache_dir", str(path))
            compilation_cache.reset_cache()
    # Most kernels compile in less than the second below which JAX would not keep them.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return path


def is_off() -> bool:
    return os.environ.get(VARIABLE, "").lower() in _OFF


def users_own_folder() -> Path | None:
    """One that JAX has been given, unless JBIPLOT_CACHE overrules it. It is used as it is."""
    given = jax.config.values["jax_compilation_cache_dir"]
    return Path(given) if given and not os.environ.get(VARIABLE) else None


def chosen_folder(folder: str | os.PathLike | None = None) -> Path:
    given = folder or (None if is_off() else os.environ.get(VARIABLE))
    return real_path(given or _default_folder())


def make_private(folder: Path) -> None:
    """Make the folder if need be, and raise an OSError unless this user alone can write to it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix":
        _shut_others_out(folder)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is read-only.")


def entries(folder: Path) -> dict[Path, os.stat_result]:
    """The files that JAX has written there, and no others."""
    found = {}
    for file in _entry_files(folder):
        # Another process may be tidying too.
        with contextlib.suppress(FileNotFoundError):
            found[file] = file.lstat()
    return found


def clear(folder: Path) -> None:
    for file in entries(folder):
        file.unlink(missing_ok=True)


def _default_folder() -> Path:
    path, home = platformdirs.user_cache_path("jbiplot", False), Path(os.path.expanduser("~"))
    if not path.is_absolute() or (path.is_relative_to(home) and not home.is_dir()):
        raise FileNotFoundError(f"There is no home folder. Set {VARIABLE} to another.")
    return path


def _shut_others_out(path: Path) -> None:
    status = path.stat()
    if status.st_uid != os.geteuid():
        raise UnsafeFolder(f"{path} belongs to another user.")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise UnsafeFolder(f"Other users can write to {path}. Delete it, or choose another.")
    for parent in path.parents:
        mode = parent.stat().st_mode
        if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
            raise UnsafeFolder(f"Other users can replace {path}, since they can write to {parent}.")
    if status.st_mode & 0o077:
        # Entries follow the umask, so only the folder's mode keeps others from changing them.
        if any(
            x not in (_STAMP, _GPU_TUNING) and not _ENTRY.fullmatch(x) for x in os.listdir(path)
        ):
            raise UnsafeFolder(f"{path} holds other files and is not private. Choose a new folder.")
        path.chmod(0o700)


def _entry_files(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in os.listdir(folder) if _ENTRY.fullmatch(name))
    yield from (file for file in (folder / _GPU_TUNING).glob("*") if file.is_file())


def _tidy(folder: Path) -> None:
    """Delete damaged entries, and past the size limit those that were used longest ago."""
    began, stamp = time.time() - _CLOCK_SLACK, folder / _STAMP
    checked = stamp.stat().st_mtime if stamp.exists() else 0
    found, size = entries(folder), 0
    for file in sorted(found, key=lambda x: -max(found[x].st_atime, found[x].st_mtime)):
        size += found[file].st_size
        is_new = (
            file.parent == folder and max(found[file].st_ctime, found[file].st_mtime) >= checked
        )
        if size > MOST_BYTES or (is_new and _is_damaged(file)):
            file.unlink(missing_ok=True)
    stamp.touch()
    os.utime(stamp, (began, began))


def _is_damaged(file: Path) -> bool:
    try:
        from jax._src.compilation_cache import decompress_executable
    except ImportError:
        # JAX then still passes over a damaged entry, with a warning.
        return False
    try:
        return not decompress_executable(file.read_bytes())
    except Exception:  # zlib and the two zstd modules each have their own.
        return True
