import os
import sys

import jax
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from jbiplot.engine import host

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_COMPILED = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: _COMPILED.append(event) if "backend_compile" in event else None
)


def pytest_addoption(parser):
    parser.addoption("--compiled", action="store_true", help="compile small jobs too")
    parser.addoption("--optimized", action="store_true", help="compile as users' programs do")


def pytest_configure(config):
    """Most of the time goes to compiling, so that is kept short, and shared with subprocesses."""
    chosen = {"jax_disable_most_optimizations": not config.getoption("--optimized")}
    if hasattr(config, "cache"):
        chosen["jax_compilation_cache_dir"] = str(config.cache.mkdir("jax"))
        chosen["jax_persistent_cache_min_compile_time_secs"] = 0
    os.environ["JBIPLOT_CACHE"] = "off"
    if config.getoption("--compiled"):
        host.MOST_CELLS = 0
    for name, value in chosen.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture(autouse=True)
def no_figure_is_left_open():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def compiled(monkeypatch):
    """Small jobs go through compiled code and blocks, as large ones do."""
    monkeypatch.setattr(host, "MOST_CELLS", 0)


@pytest.fixture
def compilations():
    """A list that gains an entry for each compilation."""
    return _COMPILED
