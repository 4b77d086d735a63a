"""Write town-tracts.parquet and town-visits.parquet, an invented clinic's: python examples/generate_clinic.py"""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from generate_town import cells, remoteness, save

AGE_GROUPS = ["0-17", "18-44", "45-64", "65+"]
VISITS = 20_000


def main():
    rng = np.random.default_rng(1)
    tracts = cells(rng, 260)
    codes = np.array([f"0{number}" for number in 1000 + np.arange(len(tracts))])
    residents = rng.integers(300, 1200, len(tracts))
    save("town-tracts.parquet", tracts, code=codes, residents=residents)

    # Asthma is commonest near a mill in the west, and the outskirts are older.
    near_mill = np.exp(-((shapely.distance(tracts, shapely.Point(-600, 0)) / 500) ** 2))
    weights = residents * (1 + 1.5 * near_mill)
    tract = rng.choice(len(tracts), VISITS, p=weights / weights.sum())
    age_group = np.digitize(remoteness(tracts)[tract] + rng.normal(0, 0.4, VISITS), [0.2, 0.6, 1])
    has_asthma = rng.random(VISITS) < 0.1 + 0.5 * near_mill[tract]
    has_fallen = rng.random(VISITS) < 0.05 + 0.1 * age_group
    visits = {
        "tract": codes[tract],
        "age_group": np.array(AGE_GROUPS)[age_group],
        "reason": np.where(has_asthma, "asthma", np.where(has_fallen, "fall", "other")),
        "nights": rng.poisson(0.3 + 0.5 * age_group),
    }
    pd.DataFrame(visits).to_parquet(Path(__file__).with_name("town-visits.parquet"), compression="zstd")


if __name__ == "__main__":
    main()
