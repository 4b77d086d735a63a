"""The frame as a checkpoint."""

from dataclasses import replace
from pathlib import Path

from privgeo_tasks.checkpoints.kinds import Json
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.place_layer import PlaceLayer
from privgeo_tasks.workspace.job import Job


class FrameFiles(Json[Frame]):
    """The frame as JSON, with its `place_on` layer beside it as arrays, since that may have millions of sites."""

    def save(self, job: Job, value: Frame) -> None:
        if value.place_on:
            value.place_on.save(self._layer_path(job))
        else:
            self._layer_path(job).unlink(missing_ok=True)
        super().save(job, value)

    def load(self, job: Job) -> Frame:
        frame, path = super().load(job), self._layer_path(job)
        return replace(frame, place_on=PlaceLayer.load(path)) if job.contract.place_on else frame

    def _layer_path(self, job: Job) -> Path:
        return self.path(job).with_name("place_on.npz")
