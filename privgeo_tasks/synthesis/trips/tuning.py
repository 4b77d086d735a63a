"""The tuned constants of the trip model. None bears on privacy.

They were chosen on the trips of docs/accuracy.md and on samples of them, at ε of 0.25, 1 and 4. The constants that
choose the bins are in measurements/trips.py.
"""

CLUSTERS = 400
"""The most clusters that points are grouped in. The time to fit grows with its square."""

TRIPS_PER_CLUSTER = 16
"""A small release has fewer clusters, so that each is the start of about this many trips."""

FITTING_ROUNDS = 20
"""The rounds of each proportional fit."""

ROUND_TRIP_PRIOR = 0.05
"""The share of a cluster's trips to itself that are round, before the fit to the noisy lengths corrects it."""

FLOW_VARIANCE_POWER = 1.5
"""How a flow's variance about the distance model grows with its size: 1 is Poisson, and 2 is log-normal."""

FAINT_SIGMAS = 0.75
"""The shortest and the longest bins are emptied as far as their mean count is under this many times its noise."""

MOST_MISS = 0.1
"""A moved destination takes the place of a drawn one that lies within this share of its trip's length."""

RANK_SLACK = 0.003
"""A destination is moved only if its trip's length is out of place by more than this share of the trips."""
