"""Environment variables that keep a local Ray cluster from contacting other hosts."""

import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Ray reads these on import. The second one binds it to the loopback interface, on Linux too.
OFFLINE_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
HOME_VARIABLES = ("HOME", "USERPROFILE")


@contextmanager
def disable_cloud_probe(home_directory: Path) -> Iterator[None]:
    """Keep a Ray head node that starts in the block from querying cloud metadata services.

    Ray queries them even with usage statistics disabled, unless its home directory holds a
    bootstrap config. So the block runs with `home_directory`, which gets one, as its home.
    """
    (home_directory / "ray_bootstrap_config.yaml").write_text("{}")
    original_values = {name: os.environ[name] for name in HOME_VARIABLES if name in os.environ}
    os.environ["PYTHONUSERBASE"] = site.getuserbase()  # workers still find user-installed packages
    os.environ.update(dict.fromkeys(HOME_VARIABLES, str(home_directory)))
    try:
        yield
    finally:
        for name in HOME_VARIABLES:
            del os.environ[name]
        os.environ.update(original_values)
