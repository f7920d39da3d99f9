"""jbiplot info"""

import json
import platform
from importlib import metadata
from typing import Annotated

from typer import Option

from .. import __version__
from ..engine import is_first_process
from ..engine.devices import describe_devices
from ..engine.runtime import cores

_PACKAGES = "jax", "jaxlib", "numpy", "scipy", "zarr", "h5py", "pyarrow", "dask"


def info(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Show the devices, the precision and the versions, and any GPU that JAX cannot use."""
    found: dict = describe_devices() | {"cores": cores()}
    installed = {
        x.name.lower().replace("_", "-"): x.version for x in metadata.distributions() if x.name
    }
    plugins = sorted(x for x in installed if x.startswith(("jax-cuda", "jax-rocm", "libtpu")))
    versions = {name: installed.get(name) for name in (*_PACKAGES, *plugins)}
    found["versions"] = {"jbiplot": __version__, "python": platform.python_version()} | versions
    if not is_first_process():
        return
    if as_json:
        print(json.dumps(found))
        return
    several = len({device["process"] for device in found["devices"]}) > 1
    for device in found["devices"]:
        size = f", {device['bytes'] / 1e9:.1f} GB" if device["bytes"] else ""
        size = f", {found['cores']} cores" if device["name"] == "cpu:0" else size
        where = f", in process {device['process']}" * several
        print(f"Device     {device['name']} ({device['kind']}{size}{where})")
    print(f"Precision  {found['dtype']} by default")
    for name, version in found["versions"].items():
        print(f"{name:10} {version or 'not installed'}")
    for problem in found["problems"]:
        print(f"\n{problem}")
