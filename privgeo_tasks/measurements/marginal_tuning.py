"""The tuned constants that decide how each variable's marginal is measured, and what error the gate expects of it.

Unless its description says otherwise, a value was chosen by hand on the bundled and public tables. None affects the
guarantee. A portion is a fraction of the `attributes` charge, and a part is a fraction of one variable's portion.
"""

# Sharing out the budget (portions.py)

MARGINAL_FACTOR = 2.7
"""The marginals' total portion, over the square root of the error that the whole charge would leave them."""
MARGINAL_PORTIONS = (0.02, 0.3)
"""The least and the most that all marginals together take."""
WIDE_ERROR = 8
"""The KS error of a wide variable after all its rounds, in σ."""
ORDERED_ERROR = 0.87
"""The KS error of one histogram, in σ√bins. It is the mean of Kolmogorov's distribution."""
MOST_COSTLY_CATEGORIES = 100
"""Further categories earn no more budget, since most are too rare for it to help."""

# Searching for sparse values (search.py)

NULLS_PART = 0.05
"""The part, on top of a variable's portion, that counts its nulls and zeros."""
SEARCH_PART = 0.3
"""The part that searches for a variable's values, where they could be missed."""
SPARSE_SHARE = 0.5
"""A variable is sparse if less than this share of its values are neither null nor zero."""
SURE_SIGMAS = 3
"""The count, in σ, that starts a search, so that noise alone seldom does."""
LEAST_VALUE_SIGMAS = 7
"""A nullable variable with fewer values, in σ, is released as nulls: noise would decide what they are."""
MOST_FOR_SPARSE = 0.25
"""The most that all sparse variables together get on top of their ordinary portions."""
VAST_BOUNDS = {"value": 1e9, "week": 1e5}
"""By a variable's part, the magnitude beyond which bounds say nothing of where the values are."""
LOOSE_BOUNDS = {True: 300, False: 3000}
"""The same magnitude for a sparse variable, by whether it is nullable."""
FAINT_SIGMAS = 20
"""With fewer records than this many σ of a search, loose bounds are searched and narrowed: no tail could be seen."""
BULK_SHARE = 0.7
"""The share of the records that the narrowed range must be seen to hold."""
LONGEST_BULK = 4
"""The most magnitudes, each four times the last, that this share may be spread over."""
SLIVER = 1e-3
"""Values are searched for if most lie within this fraction of the bounds around zero."""

# The rounds of a wide variable, and the gate's tolerance (effort.py)

OUTLINE_PART = 0.1
"""The part for the first, coarse histogram."""
FINE_PART = 0.2
"""The part for the finest histogram, which finds point masses."""
ROUNDNESS_PART = {True: 0.04, False: 0.1}
"""By whether a variable is whole, the part, on top of its portion, that asks how round its values are."""
QUANTILE_ROUNDS = {"first column quantiles": 0.2, "column quantiles": 0.5}
"""The part for each round of spans of about equal mass, by the round's stored name."""
SPAN_FACTOR = 1.3
"""The number of spans in such a round, times the square root of the σ of a span's share."""
SPAN_COUNTS = (4, 128)
"""The fewest and the most spans in such a round."""
KS_DRIFTS = 1.5
"""The tolerated KS distance, in σ√spans. Kolmogorov's distribution exceeds it about 2% of the time."""
CATEGORY_ERROR = 0.4
"""The total variation that noise adds for each category, in σ. It is half the mean of

N(0, 1)

.
"""
RARE_ERROR = 0.7
"""The most total variation that a category lost in the noise adds, as a fraction of its share."""
CATEGORY_MARGIN = 0.6
"""The margin on the total variation, in σ√categories. It is about two standard deviations of that sum."""
