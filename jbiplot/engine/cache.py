"""Keeping compiled kernels between processes."""

import os
from pathlib import Path

import jax
import platformdirs


def cache_compilations(folder: str | os.PathLike | None = None) -> Path:
    """Keep compiled kernels in a private `folder`, so that later processes compile nothing."""
    path = Path(folder or platformdirs.user_cache_path("jbiplot")).expanduser()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return path
