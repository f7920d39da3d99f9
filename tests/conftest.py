import os

import jax
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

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


def pytest_configure(config):
    """Most of the time goes to compiling, so workers, subprocesses and later runs share that."""
    if hasattr(config, "cache"):
        for name, value in [
            ("jax_compilation_cache_dir", str(config.cache.mkdir("jax"))),
            ("jax_persistent_cache_min_compile_time_secs", 0),
        ]:
            jax.config.update(name, value)
            os.environ[name.upper()] = str(value)


@pytest.fixture
def compilations():
    """A list that gains an entry for each compilation."""
    return _COMPILED
