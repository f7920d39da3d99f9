"""Which devices a call runs on, and what JAX makes of the machine."""

from __future__ import annotations

import operator
import os
import shutil
import subprocess
from typing import Any, NamedTuple

import jax
from jax.sharding import AxisType, Mesh, NamedSharding

from ..tables import InputError, Source
from ..tables.arrays import OnDevice

_EXTRAS = {"gpu": "cuda", "cuda": "cuda", "tpu": "tpu"}


class Together(NamedTuple):
    """The `device` of a call that all processes of a cluster make, and so can share."""

    device: Any
    always: bool = False
    """Even if the table is small."""


def find_devices(device: Any, cells: Any) -> tuple[tuple, bool]:
    """This process's devices, and whether the other processes' were meant as well."""
    if isinstance(device, jax.Device):
        if device.process_index != jax.process_index():
            raise InputError(f"{device!r} belongs to another process. Leave device= out.")
        return (device,), False
    if isinstance(device, list | tuple) and device:
        found = (own for each in device for own in find_devices(each, cells)[0])
        return tuple(dict.fromkeys(found)), False
    platform, _, number = str(device).lower().partition(":")
    if device is None or (platform == "local" and not number):
        while isinstance(cells, Source) and hasattr(cells, "base"):
            cells = cells.base
        if isinstance(cells, OnDevice):
            sharding = device_array(cells).sharding
            own: list = sorted(sharding.addressable_devices, key=operator.attrgetter("id"))
            return tuple(own), device is None and not sharding.is_fully_addressable
        if (default := jax.default_device.value) is not None:
            return find_devices(default, cells)[0], False
        return tuple(jax.local_devices()), device is None
    try:
        own = jax.local_devices(backend=platform or "none")
        return ((own[int(number)],), False) if number else (tuple(own), True)
    except (RuntimeError, IndexError, ValueError) as error:
        present = ", ".join(f"'{x.platform}:{i}'" for i, x in enumerate(jax.local_devices()))
        remedy = _remedy(platform) if isinstance(error, RuntimeError) else ""
        raise InputError(f"There is no device {device!r}; JAX sees {present}. {remedy}") from None


def _remedy(platform: str) -> str:
    if platform not in _EXTRAS:
        return "Name 'cpu', 'gpu' or 'tpu'."
    extra = _EXTRAS[platform]
    return (
        f"Install jbiplot with its '{extra}' extra (pip install \".[{extra}]\" in its folder), "
        "then check with `jbiplot info`."
    )


def device_array(cells: OnDevice) -> jax.Array:
    """A torch or CuPy array shares its memory with the JAX array."""
    if isinstance(array := cells.array, jax.Array):
        if not isinstance(own := array.sharding, NamedSharding) or not own.mesh.explicit_axes:
            return array
        # Gathers from a mesh with explicit axes raise, so the same shards get an automatic one.
        mesh: Any = own.mesh
        mesh = Mesh(mesh.devices, mesh.axis_names, axis_types=(AxisType.Auto,) * mesh.devices.ndim)
        shards = [shard.data for shard in array.addressable_shards]
        with jax.enable_x64(True):
            return jax.make_array_from_single_device_arrays(
                array.shape, NamedSharding(mesh, own.spec), shards
            )
    try:
        with jax.enable_x64(True):
            return jax.dlpack.from_dlpack(cells.array)
    except RuntimeError as error:
        raise InputError(
            f"JAX cannot use this array where it is ({error}). {_remedy('gpu')} Or pass "
            "device='cpu' to read it block by block."
        ) from None


def memory_of(device: Any) -> tuple[int, int]:
    """The bytes that JAX may use on an accelerator, and those of them that are free."""
    stats = device.memory_stats() or {}
    limit = stats.get("bytes_limit", 2**33)
    return limit, limit - stats.get("bytes_in_use", 0)


def describe_devices() -> dict[str, Any]:
    """The devices, the default precision, and why a GPU that is there goes unused."""
    try:
        devices, problems = jax.devices(), []
    except (RuntimeError, AssertionError) as error:
        devices, problems = [], [f"JAX finds no usable device. {error}".strip()]
    if not any(x.platform == "gpu" for x in devices) and (cards := _nvidia_cards()):
        settings = "JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"
        given = [f"{x}={os.environ[x]!r}" for x in settings if x in os.environ]
        hidden = f"Check the setting {' and '.join(given)}. " if given else ""
        problems.append(
            f"JAX cannot use this machine's {', '.join(cards)}. {hidden}{_remedy('gpu')}"
        )
    listed = []
    for x in devices:
        is_own = x.process_index == jax.process_index() and x.platform != "cpu"
        name = f"{x.platform}:{jax.local_devices().index(x)}" if x in jax.local_devices() else ""
        listed.append(
            {"name": name or x.platform, "kind": x.device_kind, "process": x.process_index}
            | {"bytes": memory_of(x)[0] if is_own else None}
        )
    dtype = "float32" if devices and devices[0].platform == "tpu" else "float64"
    return {"devices": listed, "dtype": dtype, "problems": problems}


def _nvidia_cards() -> list[str]:
    if not (program := shutil.which("nvidia-smi")):
        return ["NVIDIA GPU"] if os.path.exists("/dev/nvidia0") else []
    try:
        query = [program, "--query-gpu=name", "--format=csv,noheader"]
        done = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
    except OSError, subprocess.SubprocessError:
        return ["NVIDIA driver, which nvidia-smi cannot reach either"]
    return list(dict.fromkeys(filter(None, map(str.strip, done.stdout.splitlines()))))
