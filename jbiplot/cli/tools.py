"""The commands that analyse nothing: jbiplot example, info and cache."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import __version__, datasets
from ..engine import cache as compiled
from ..engine import is_first_process
from ..engine.devices import describe_devices
from ..engine.runtime import cores
from ..tables import InputError
from ..tables.errors import counted
from ..tables.files import replacing
from .formats import emit, json_text
from .output import AsJson

_PACKAGES = "jax", "jaxlib", "numpy", "scipy", "zarr", "h5py", "pyarrow", "dask", "plotly"


def example(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Of the tables.")] = None,
) -> None:
    """Copy classic tables into this folder as CSV files, or list them.

    jbiplot example
    jbiplot example wine iris
    """
    if not names:
        width = max(map(len, datasets.NAMES))
        notes = ((x, getattr(datasets, x).__doc__ or "") for x in datasets.NAMES)
        emit(
            "\n".join(f"{x:{width}}  {note.splitlines()[0]}".replace("`", "") for x, note in notes)
        )
        return
    tables = [datasets.path(name.lower().removesuffix(".csv")) for name in names]
    copies = {Path(table.name): table.read_bytes() for table in tables}
    for copy, content in copies.items():
        if copy.exists() and copy.read_bytes() != content:
            raise InputError(f"Another {copy} is already here. Move it, or use another folder.")
    for copy, content in copies.items():
        if not copy.exists():
            with replacing(copy) as file:
                file.write(content)
    emit("\n".join(map(str, copies)))


def info(as_json: AsJson = False) -> None:
    """Show the devices, the precision and the versions.

    It also names any GPU that JAX cannot use.

    jbiplot info
    """
    found: dict[str, Any] = describe_devices() | {"cores": cores(), "versions": _versions()}
    if is_first_process():
        emit(json_text(found) if as_json else "\n".join(_info_lines(found)))


def _versions() -> dict[str, str | None]:
    installed = {
        x.name.lower().replace("_", "-"): x.version for x in metadata.distributions() if x.name
    }
    plugins = sorted(x for x in installed if x.startswith(("jax-cuda", "jax-rocm", "libtpu")))
    versions = {name: installed.get(name) for name in (*_PACKAGES, *plugins)}
    return {"jbiplot": __version__, "python": platform.python_version()} | versions


def _info_lines(found: dict[str, Any]) -> list[str]:
    lines, several = [], len({device["process"] for device in found["devices"]}) > 1
    for device in found["devices"]:
        size = f", {device['bytes'] / 1e9:.1f} GB" if device["bytes"] else ""
        size = f", {found['cores']} cores" if device["name"] == "cpu:0" else size
        where = f", in process {device['process']}" * several
        lines.append(f"Device     {device['name']} ({device['kind']}{size}{where})")
    lines.append(f"Precision  {found['dtype']} by default")
    lines += [f"{name:10} {x or 'not installed'}" for name, x in found["versions"].items()]
    return lines + [f"\n{problem}" for problem in found["problems"]]


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the compiled kernels.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or clear the compiled kernels that are kept between runs.

    JBIPLOT_CACHE names another folder for them, or is 'off'.

    jbiplot cache
    jbiplot cache --clear
    """
    folder, sizes = compiled.chosen_folder(), []
    if folder.exists():
        compiled.make_private(folder)
        if clear:
            compiled.clear(folder)
        sizes = [status.st_size for status in compiled.entries(folder).values()]
    in_use = None if compiled.is_off() else compiled.users_own_folder() or folder
    if as_json:
        found = {"folder": folder, "entries": len(sizes), "bytes": sum(sizes)}
        emit(json_text(found | {"limit": compiled.MOST_BYTES, "in_use": in_use == folder}))
        return
    used = f"{sum(sizes) / 2**20:.1f} of {compiled.MOST_BYTES / 2**20:.0f} MiB"
    emit(f"{folder}: {counted(len(sizes), 'kernel')}, {used}")
    if in_use != folder:
        emit(f"It is not in use, as JAX is set to use {in_use}." if in_use else "It is turned off.")


COMMANDS = example, info, cache
