"""Draws king-county.png from a release of the bundled example. It needs matplotlib.

python docs/images/king_county.py RELEASE/data.parquet
"""

import sys
from pathlib import Path

import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from PIL import Image

HERE = Path(__file__).parent
PRICE_TICKS = {200_000: "$200k", 400_000: "$400k", 800_000: "$800k", 1_600_000: "$1.6M"}

real = pd.read_parquet(HERE.parents[1] / "examples" / "king-county-sales.parquet")
released = geopandas.read_parquet(sys.argv[1]).to_crs(4326)
released = released.assign(lon=released.geometry.x, lat=released.geometry.y)

figure, panels = plt.subplots(1, 2, figsize=(11, 5.6), layout="constrained")
for panel, table, title in zip(panels, (real, released), ("Real sales", "Synthetic release, ε = 1"), strict=True):
    table = table.sample(frac=1, random_state=0)
    colours = {"c": table.price.clip(1), "cmap": "viridis", "norm": LogNorm(min(PRICE_TICKS), max(PRICE_TICKS))}
    dots = panel.scatter(table.lon, table.lat, s=2.5, linewidths=0, **colours)
    panel.set(title=title, xlim=(-122.54, -121.72), ylim=(47.15, 47.8), aspect=1 / np.cos(np.radians(47.5)))
    panel.set_axis_off()
bar = figure.colorbar(dots, ax=panels, shrink=0.5, label="Price", ticks=list(PRICE_TICKS))
bar.set_ticklabels(list(PRICE_TICKS.values()))
bar.minorticks_off()
figure.canvas.draw()
picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
picture.quantize(256, Image.Quantize.FASTOCTREE).save(HERE / "king-county.png", optimize=True)
