"""Which processor ran each stage, as far as it decides the last bits of a float."""

import os
import platform

import numpy as np
from threadpoolctl import threadpool_info

from privgeo_tasks.common import files
from privgeo_tasks.measurements import questions
from privgeo_tasks.workspace.job import Job

NAME = "processor.txt"


def describe() -> str:
    """The architecture, and the routines that NumPy, BLAS and the C library chose for it."""
    simd = np.show_config("dicts")["SIMD Extensions"]
    kernels = {str(library.get("architecture")) for library in threadpool_info() if library["user_api"] == "blas"}
    return ", ".join(
        [
            platform.machine(),
            " ".join(["NumPy for", *simd.get("baseline", []), *simd.get("found", [])]),
            " ".join(["BLAS for", *sorted(kernels)]),
            " ".join([*platform.libc_ver(), os.environ.get("GLIBC_TUNABLES", "")]).strip() or platform.system(),
        ]
    )


def record(job: Job, stage: str) -> None:
    files.write_text(questions.folder_of(job) / stage / NAME, describe())


def recorded(job: Job) -> set[str]:
    """The processors that last ran the label's stages. Early versions recorded none."""
    return {path.read_text(errors="replace") for path in questions.folder_of(job).glob(f"*/{NAME}")}
