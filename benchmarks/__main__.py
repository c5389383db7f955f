"""`python -m benchmarks NAME [DATA]`: run a benchmark and its baselines, and save the result.

Each benchmark module has a function `run_benchmark(data_path)` that returns the content of
results/NAME.json. The key `ratio` is evenscan's speed divided by the baseline's.
"""

import json
import platform
import re
import sys
from importlib import import_module
from pathlib import Path

from evenscan.utils.cpu_count import get_available_cpu_count

BENCHMARK_NAMES = (
    "gan",
    "gan_parts",
    "gan_start",
    "gpu",
    "ingest",
    "jobs",
    "pools",
    "search",
    "serve",
    "train",
)
RESULTS_DIRECTORY = Path(__file__).parent / "results"
CPU_INFO_PATH = Path("/proc/cpuinfo")


def get_cpu_name() -> str:
    """Return the CPU's model name."""
    if CPU_INFO_PATH.exists():
        match = re.search(r"model name\s*: (.*)", CPU_INFO_PATH.read_text())
        if match:
            return match[1]
    return platform.processor()


def main(benchmark_name: str = "", data: str = "") -> None:
    """Run a benchmark on the source or project `data`, or on phantoms if `data` is empty."""
    if benchmark_name not in BENCHMARK_NAMES:
        sys.exit(f"NAME is {benchmark_name!r}, but must be one of: {', '.join(BENCHMARK_NAMES)}")
    benchmark = import_module(f"benchmarks.{benchmark_name}")
    result = benchmark.run_benchmark(Path(data) if data else None)
    result["hardware"] = {"cpu": get_cpu_name(), "cores": get_available_cpu_count()}
    text = json.dumps(result, indent=1)
    (RESULTS_DIRECTORY / f"{benchmark_name}.json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
