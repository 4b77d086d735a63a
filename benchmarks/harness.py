"""Timing whole processes and calls, and printing them beside their baselines."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

PRIVGEO = Path(sys.executable).with_name("privgeo")
# A process starts with its parent's peak memory, so a small one stands between, and reports its child's.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(bool(status))
"""
RSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass
class Timing:
    seconds: float
    peak_gb: float | None = None
    stages: dict[str, float] = field(default_factory=dict)

    def __str__(self):
        return f"{self.seconds:.2f} s" + (f", {self.peak_gb:.2f} GB" if self.peak_gb else "")


def call(work, repeats=1):
    """The fastest of `repeats` calls."""

    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return Timing(min(once() for _ in range(repeats)))


def process(*command, **environment):
    """A whole process, with the time by stage if it prints privgeo's progress."""
    marks, lines, started = [], [], time.perf_counter()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PRIVGEO_")}
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    measured = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
    with subprocess.Popen(measured, env=inherited | environment, **output) as child:
        for line in child.stderr:
            lines.append(line)
            if line.startswith("["):
                marks.append((line.split()[1], time.perf_counter()))
    ended = time.perf_counter()
    if child.returncode:
        raise RuntimeError(f"{command} failed:\n{''.join(lines)}")
    marks = [("start-up", started), *marks]
    stages = {name: end - start for (name, start), (_, end) in zip(marks, [*marks[1:], ("", ended)], strict=True)}
    return Timing(ended - started, int(lines[-1]) * RSS_BYTES / 2**30, stages if len(stages) > 1 else {})


def python(code, *arguments):
    return process(sys.executable, "-c", code, *arguments)


def release(contract, *options, **environment):
    """`privgeo run` from a new home."""
    with tempfile.TemporaryDirectory() as home:
        return process(PRIVGEO, "run", contract, *options, PRIVGEO_HOME=home, **environment)


def fastest(repeats, measure, *arguments, **options):
    return min((measure(*arguments, **options) for _ in range(repeats)), key=lambda timing: timing.seconds)


def show(work, ours, baseline_name, baseline, at_most=None, at_most_gb=None):
    """`at_most` is the target for our time over the baseline's."""
    ratio = ours.seconds / baseline.seconds
    targets = [(ratio <= at_most, f"{at_most:.3g}×")] if at_most else []
    targets += [(ours.peak_gb <= at_most_gb, f"{at_most_gb:g} GB")] if at_most_gb else []
    verdicts = "".join(f"; target {target} {'met' if met else 'MISSED'}" for met, target in targets)
    print(f"{work}: {ours} | {baseline_name}: {baseline} | {ratio:.3g}× its time{verdicts}", flush=True)
    if ours.stages:
        print("   ", ", ".join(f"{name} {seconds:.2f}" for name, seconds in ours.stages.items()), flush=True)
