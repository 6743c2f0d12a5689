"""Get the models, time armnn_py beside its peers, check our results, and print the tables of docs/performance.md.

Run it on an idle Linux machine. The exit code is 1 if a model failed or one of our results was wrong.
"""

import argparse
import json
import platform
import subprocess
import sys
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

import armnn_py
from benchmarks.measure import measure
from benchmarks.report import chart, lead, markdown
from benchmarks.sources import Store
from benchmarks.suite import CASES


def setting() -> dict[str, str]:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    versions = {package.name.replace("_", "-"): package.version for package in distributions()}
    return {
        "Processor": names[0].partition(": ")[2] if names else platform.machine(),
        "CpuAcc": armnn_py.backend_registry.create("CpuAcc").description,
        "Python": platform.python_version(),
        "armnn_py": armnn_py.__version__,
        **{peer: versions[peer] for peer in ("onnxruntime", "openvino", "ai-edge-litert") if peer in versions},
    }


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="PATTERN", help=f"only these of: {'; '.join(case.name for case in CASES)}")
    add("--threads", default="1,2", help="the numbers of threads to use (%(default)s)")
    add("--models", type=Path, action="append", default=[], metavar="FOLDER", help="look here first; may be repeated")
    add("--cache", type=Path, default=Path("build/models"), metavar="FOLDER", help="keep new models here (%(default)s)")
    add("--exporter", default=sys.executable, metavar="PYTHON", help="a Python with torch, to export missing models")
    add("--json", type=Path, default=Path("build/benchmark.json"), metavar="FILE", help="the results (%(default)s)")
    add("--update", action="store_true", help="keep the file's results for the cases that are not run")
    add("--report", action="store_true", help="time nothing, and report what the file holds")
    add("--chart", type=Path, metavar="FILE", help="draw the results as SVG")
    options = parser.parse_args()
    for pattern in options.cases:
        if not any(fnmatch(case.name, pattern) for case in CASES):
            parser.error(f"no case matches {pattern!r}")
    return options


def main() -> None:
    options = arguments()
    store, results = Store(options.cache, options.models, options.exporter), {"setting": setting(), "cases": {}}
    if options.report or (options.update and options.json.exists()):
        earlier = json.loads(options.json.read_text())
        if not options.report and earlier["setting"] != results["setting"]:
            sys.exit(f"{options.json} was measured in another setting: {earlier['setting']}")
        results = earlier
    chosen = [case for case in CASES if any(fnmatch(case.name, pattern) for pattern in options.cases or "*")]
    for case in [] if options.report else chosen:
        for threads in options.threads.split(","):
            try:
                entry = measure(case, int(threads), store)
                verdict = f"{lead(entry) or 0:.2f}" if entry["right"] else "WRONG RESULTS"
            except (RuntimeError, OSError, subprocess.CalledProcessError, armnn_py.ArmnnError) as fault:
                entry = {"right": False, "error": (verdict := f"failed: {str(fault).splitlines()[0][:200]}")}
            print(f"{case.name} on {threads}: {verdict}", file=sys.stderr)
            results["cases"].setdefault(case.name, {})[threads] = entry
            options.json.parent.mkdir(parents=True, exist_ok=True)
            options.json.write_text(json.dumps(results, indent=1))
    print(markdown(results))
    if options.chart:
        options.chart.write_text(chart(results))
    sys.exit(not all(entry["right"] for entries in results["cases"].values() for entry in entries.values()))


if __name__ == "__main__":
    main()
