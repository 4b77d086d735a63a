"""A record of which processor ran each stage, so that a replay that differs can name the likely cause."""

import os
import platform

import numpy as np
from threadpoolctl import threadpool_info

from privgeo_tasks.common import files
from privgeo_tasks.measurements import questions
from privgeo_tasks.workspace.job import Job

NAME = "processor.txt"


def describe() -> str:
    """Describe what decides a float's last bits: the architecture, and the routines of NumPy, BLAS and libc."""
    simd = np.show_config("dicts")["SIMD Extensions"]
    kernels = {str(library.get("architecture")) for library in threadpool_info() if library["user_api"] == "blas"}
    numpy = " ".join(["NumPy for", *simd.get("baseline", []), *simd.get("found", [])])
    blas = " ".join(["BLAS for", *sorted(kernels)])
    libc = " ".join([*platform.libc_ver(), os.environ.get("GLIBC_TUNABLES", "")]).strip() or platform.system()
    return f"{platform.machine()}, {numpy}, {blas}, {libc}"


def write(job: Job, stage: str) -> None:
    """Record that this processor ran the stage."""
    files.write_text(questions.folder_of(job) / stage / NAME, describe())


def read(job: Job) -> set[str]:
    """Return the processors that last ran the label's stages. Early versions recorded none."""
    return {path.read_text(errors="replace") for path in questions.folder_of(job).glob(f"*/{NAME}")}
