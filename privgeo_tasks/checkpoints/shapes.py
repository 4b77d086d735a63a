"""Saves and loads noisy shapes, as Parquet files beside the checkpoint `SHAPES`."""

import numpy as np

from privgeo_tasks.checkpoints import SHAPES
from privgeo_tasks.common import partitions
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.structure import Structure
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.workspace.job import Job

LEVELS = ("paths", "parts", "features")


def save_shapes(job: Job, shapes: NoisyShapes) -> None:
    folder, structure = SHAPES.path(job).parent, shapes.structure
    vertices = {"x_m": shapes.xy_m[:, 0], "y_m": shapes.xy_m[:, 1], "sigma_m": shapes.sigma_m}
    if shapes.public_xy is not None:
        vertices |= {"public_x": shapes.public_xy[:, 0], "public_y": shapes.public_xy[:, 1]}
    partitions.write(folder / "vertices.parquet", vertices)
    partitions.write(folder / "vertex-ids.parquet", {"id": structure.vertex_ids})
    all_offsets = structure.path_offsets, structure.part_offsets, structure.feature_offsets
    for level, offsets in zip(LEVELS, all_offsets, strict=True):
        partitions.write(folder / f"{level}.parquet", {"length": np.diff(offsets).astype(np.int32)})
    SHAPES.save(job, {"dimension": structure.dimension, "single_points": structure.is_points})


def are_single_points(job: Job) -> bool:
    return bool(SHAPES.load(job)["single_points"])


def load_shapes(job: Job) -> NoisyShapes:
    folder = SHAPES.path(job).parent
    vertices = partitions.read(folder / "vertices.parquet")
    structure = Structure(
        SHAPES.load(job)["dimension"],
        partitions.read(folder / "vertex-ids.parquet")["id"],
        *(offsets_of(partitions.read(folder / f"{level}.parquet")["length"]) for level in LEVELS),
    )
    public_xy = np.column_stack([vertices["public_x"], vertices["public_y"]]) if "public_x" in vertices else None
    return NoisyShapes(structure, np.column_stack([vertices["x_m"], vertices["y_m"]]), vertices["sigma_m"], public_xy)
