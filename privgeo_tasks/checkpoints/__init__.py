"""What each stage leaves for the next, in its folder under `job.work`.

All of it is public: a function of the contract and of noisy answers. The only other way between stages is the
confidential snapshot, which `ingest` writes and the curator reads for `perturb`, `synthesize` and `score`.
"""

from typing import Any

from privgeo_tasks.checkpoints.frame import FrameFiles
from privgeo_tasks.checkpoints.kinds import File, Json, Partitions
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.areas import AreaColumn
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.measurements.summaries import ModelSummary, NoisyHistogram
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.scores.results import Scores
from privgeo_tasks.workspace.job import DATA_NAME

Distances = dict[str, float]  # the KS or total variation that the mechanism's own noise is likely to cause
Facts = dict[str, Any]  # about the released geometry, for the certificate

# Each line gives the stage that writes it, its file, the stages that read it, and its type.
FRAME = FrameFiles("ingest", "frame.json", "allocate perturb synthesize repair score gate", Frame)
TERMS = Json("ingest", "terms.json", "allocate", dict[str, str])  # a digest of each key that binds the label

PLAN = Json("allocate", "plan.json", "synthesize gate", list[Charge])  # also shows that the ledger has reserved it

LOCATIONS = Partitions("perturb", "part-*.parquet", "synthesize repair gate")  # x_m, y_m; for shapes, also size
AREA_CODE = "area code"  # a further column of LOCATIONS, where `source.area` locates the records
# `tables.py` keeps the counts of published tables beside LOCATIONS, for `synthesize` and `gate`.
AXIS_MARKS = Json("perturb", "marks.json", "score", dict[str, list[float]])  # where x and y are scored
AXIS_DISTANCES = Json("perturb", "expected.json", "score", Distances)
SHAPES = Json("perturb", "shapes.json", "repair gate", dict[str, Any])  # `shapes.py` keeps their arrays beside it
NOISE_FACTS = Json("perturb", "facts.json", "gate", Facts)

ATTRIBUTES = Partitions("synthesize", "part-*.parquet", "repair")  # row for row with LOCATIONS, as in `Records`
COLUMNS = Json("synthesize", "columns.json", "repair score gate", dict[str, Column | AreaColumn])  # with domains
COLUMN_DISTANCES = Json("synthesize", "expected.json", "score", Distances)
HISTOGRAMS = Json("synthesize", "histograms.json", "gate", dict[str, NoisyHistogram])
MODEL = Json("synthesize", "model.json", "gate", ModelSummary)

DATA = File("repair", DATA_NAME, "score gate")  # the release, as GeoParquet
REPAIR_FACTS = Json("repair", "facts.json", "gate", Facts)

SCORES = Json("score", "scores.json", "gate", Scores)
PREVIEW = File("score", "preview.parquet", "gate")  # a sample of DATA for the report, kept by `release/preview.py`
