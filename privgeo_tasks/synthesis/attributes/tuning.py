"""The tuned constants of the attribute model. Those of the marginals' budget are in measurements/marginal_tuning.py.

Each value was chosen by hand on the bundled and public tables, and none affects the guarantee. Limits on iterations
and memory, and floors that keep arithmetic finite, are not tuned for accuracy and stay beside their code.
"""

# Measuring marginals (marginals.py)

OUTLINE_SPANS = 36
"""The number of spans in a wide variable's first histogram."""
CROWDED_SHARE = 0.025
"""A bin of many values is divided if it holds this share of the records."""
MOST_SPANS_PER_BIN = 3
"""The most spans' worth of records that one bin counts for, which leaves spans for the rest."""
SIZE_DOUBT = 0.02
"""The relative error expected of the release's number of rows."""
MISSING_SIGMAS = {True: 2.5, False: 4.5}
"""By whether a variable is nullable, the number of missing values, in σ, that is taken for noise."""

# Estimating a density (density.py)

FALSE_POINT_MASSES = 0.02
"""Sets the threshold for point masses: roughly how many noise alone may make in one histogram."""
POINT_MASS_SUPPORT = 0.6
"""The fraction of a point mass that every span around it must confirm."""
KNOTS = 20
"""The number of the log density's knots that are placed by mass. As many again are placed evenly."""
NEAR_KNOTS = (-4, -3, -2, 2, 3, 4)
"""Further knots where the tails begin, in stretched distance."""
CURVATURE_SIGMA = 6.0
"""How far the log density's slope is expected to wander in one unit of stretched distance."""
FLATTENING_SIGMAS = (0.15, 1.0)
"""The same for a slope that flattens in a tail, in the near fit and in the far fit."""
TAIL_KNOT = 3
"""Counting from each end, the knot by mass at which such a tail begins."""
FAR_START = 30
"""The most that the near fit starts with, as a multiple of a density that falls steeply from the median."""
FAR_EVIDENCE = 14
"""The χ² by which a fit with far records must beat the near fit."""
MARK_NARROWNESS = 5
"""A bin is a round number's if it is this many times narrower than the gap after it."""
ROUNDNESS_SIGMAS = 3
"""The evidence, in σ, that values favour round numbers."""
MOST_ON_ONE_MULTIPLE = 2 / 3
"""A step is not imposed on all values if more than this share of them are near one multiple of it."""
MOST_ROUNDNESS = 0.99
"""The greatest share of values that faint round numbers may hold."""
TAIL_SIGMAS = 4
"""The number of records at the end of each tail, in σ, that are drawn closer in."""
SHOULDER = 0.3
"""Where a tail's width is measured from, as a fraction of the normal score at which those records begin."""
TAIL_WIDTHS = (0.4, 1.5)
"""The least and the greatest width of a tail. A normal one has about 0.5, and a lognormal one about its σ."""
TAIL_DAMPING = 0.5
"""How fast those records' density falls with the square of their distance in widths. Set on made-up lognormal,
normal, exponential and Pareto columns, so that means are as often too high as too low."""
ROUGHNESS = 0.5
"""The variance of a count around the smooth curve, per record and per σ."""
SMALL_SIGMAS = 6
"""A category's count above this many σ needs no prior."""
PRIOR_COUNTS = 2
"""How many counts the belief that small ones are log-uniform is worth."""
DOUBTFUL_SIGMAS = 1.5
"""A total of rare values under this many σ is taken for noise."""
LEAST_TOTAL_SIGMAS = 0.1
"""The least that such a total is shrunk to, in σ."""

# Grouping bins (grids.py)

FAR_RANGES = 2
"""Where the outermost spans are cut, in multiples of the range that holds nearly all the records."""
TAIL_EMPHASIS = 0.5
"""How much finer runs are in the tails: 0 gives equal masses, and 1 the spacing of Chebyshev points."""

# Levels and their bases (levels.py)

ORDERED_LEVELS = 20
"""About how many levels an ordered variable has."""
SHORT_RANGE = 128
"""A variable of whole numbers that has no more values than this is short."""
SHORT_LEVELS = 64
"""About how many levels a short variable has. With up to twice as many values, each has its own."""
LEAST_MAJORITY_WEIGHT = 0.02
"""The least weight of a category that most records have, against that of a minority."""
CENTRE_POWER = 0.25
"""The power of the categories' shares on which their vectors are centred. At 1, rare ones would have more noise."""
LEAST_COSINE_WEIGHT = 0.3
"""The least weight of the fastest cosine, against that of the slowest."""
TAIL_STRETCH = 0.3
"""How far a short variable's ranks are moved toward their logits, from 0 to 1."""
COARSE_LEVELS = 4
"""About how many groups those levels form when a link's strength is probed."""
LEAST_LEVEL_SIGMAS = 1.5
"""The fewest records in a level, in σ."""
COSINE_DECAY = 0.82
"""Each cosine's weight over that of the one before, since faster ones hold less signal."""
LOGIT_RANGE = 8
"""The range of the ranks' logits that the cosines span. 8 reaches from 2% to 98%."""
FEW_CATEGORIES = 24
"""Up to this many categories are measured as differences from their known shares."""

# Zones (places.py)

SITE_ROWS = 8
"""About how many sampled rows make a site."""
ZONE_ROWS = 32
"""The fewest sampled rows for each zone."""
PATCHES_PER_ZONE = 4
"""How many patches the denoising has for each zone."""
ZONES_PER_SITE = 5
"""How many zones a site belongs to."""
AREAS_PER_ZONE = 10
"""Areas are measured one by one, unless the noise calls for zones that hold more of them than this."""
COARSENING = 6
"""How many times fewer kernels each scale has than the one before."""

# Probing the links' strengths (probing.py)

STRENGTH_SIGMA = 0.014
"""The noise that is aimed at in a strength."""
PROBE_PORTIONS = (0.004, 0.05)
"""The least and the most of the charge that probing takes."""
MOST_PROBE_ZONES = 64
"""The most zones on which a link to place is probed."""
PROBE_ZONE_ROWS = 100
"""The fewest rows for each of those zones."""
ASKED_STRENGTH = 0.1
"""The least strength of a link that the contract asks for, so that it is measured finely and not shrunk away."""
LEAST_STRENGTH = {1: 0.15, 2: 0.5, 3: 0.25}
"""By a link's members, its least strength, as a fraction of what chance gives: a release follows chance too."""

# Choosing links (candidates.py, planning.py and sizing.py)

PAIRS_PER_VARIABLE = 4
"""About how many pairs are shortlisted for each variable."""
PLACE_IMPORTANCE = {False: 0.36, True: 0.19}
"""By whether the places are areas, the weight of all links to place, against that of all pairs."""
FIRST_PAIRS_PER_VARIABLE = 3
"""About how many of those the first round measures, where there is a second."""
FIRST_PART = 0.6
"""The part of its planned portion that such a pair gets in the first round."""
LEAST_FOR_SECOND = 0.1
"""The least part of the links' budget that is left for the second round."""
TRIPLES_PER_VARIABLE = 3
"""How many triples are probed for each variable."""
FURTHER_PER_VARIABLE = {2: 3.5, 3: 0.5}
"""How many new pairs and triples the second round shortlists for each variable."""
LEAST_TOP_UP = 0.1
"""A link is measured again if it lacks this part of its portion."""
TRIPLE_IMPORTANCE = 0.3
"""The weight of a triple, against that of a pair."""
DECIDED_IMPORTANCE = {1: 0.6, 2: 2.5, 3: 1}
"""By its members, the weight of a link of a category that place decides. Its pairs also tell where things are."""
KEPT_IMPORTANCE = 8
"""The weight of a link under `keep`, against that of another."""
TARGET_IMPORTANCE = {1: 8, 2: 4, 3: 1}
"""The same for a link of the `target`, by its members."""
LEAST_ASKED_CELLS = 16
"""The fewest cells that a link which is asked for counts as, so that a small table is measured well."""
COST_POWER = 0.33
"""The power of a link's number of sums by which its strength is divided, when the second round ranks it."""
SMALL_GROUP_SIGMAS = 7
"""The size, in σ, that a minority should have in its own count and in a pair that is asked for."""
MINORITY_SIGMAS_PER_COSINE = 2.5
"""The rows, in σ, that a pair's smaller minority must have for each cosine."""
DECIDED_SIGMAS = 12
"""The size, in σ, that the median category should have in its link to place, where place decides it."""
HIGHEST_FLOOR = 0.1
"""The most of the charge that one link gets for either of those reasons."""
MOST_FOR_FLOORS = 0.5
"""The most of the links' budget that all of them get."""
MOST_FOR_MINORITIES = 0.05
"""The most of the charge that counts minorities again."""
RECOUNT_FACTOR = 25
"""The most that one of them gets, over the portion of its first count."""
DECIDED_ZONES = 0.05
"""The most zones of a category that place decides, for each unit of its signal."""
BALANCING_ROUNDS = 6
"""How often the budget is shared out again, each time without the faintest links.

With none, counts by place and column were 9% to 14% further off on three public tables at ε = 1.
"""
LEAST_SIGNAL = 3
"""The signal under which a link is dropped. A signal is the L1 distance of counts from independence, in σ."""
SIGNAL_PER_SUM = {1: 0, 2: 0.4, 3: 5}
"""By a link's members, the least signal for each of its sums."""
SIGNAL_PER_CELL = {False: 2, True: 2.2}
"""By whether a link is to areas, the signal for each cell that earns budget. Small areas' counts are mostly chance."""
CELL_SPREAD = 3
"""How far a cell of two categories strays from independence, over its size and the link's strength."""
TRIPLE_SUMS = 0.003
"""The most sums in a triple that is probed, over the rows in σ of the whole charge."""
THRESHOLD_COSINES = 3
"""How many times more cosines a short variable has in a pair, for each unit of its strength."""
ZONE_GROWTH = (5.5, 0.5)
"""The factor and the power of the signal that give a link's number of zones."""
COSINES = {1: (0.85, 0.25, 8), 2: (1.6, 0.27, 20), 3: (1.0, 0.25, 5)}
"""By a link's members, the factor and the power of the signal that give its number of cosines, and the most."""
CHANCE_SUMS = 1.0
"""How many sums a link has at least, for each time that the noise's variance goes into the number of rows."""
LEAST_COSINES = 2
"""The fewest cosines in any link."""

# Denoising (denoise.py)

FALSE_SURPRISES = 0.02
"""The chance that noise alone widens a link's prior."""
WIDEST_PRIOR = 2.0
"""The standard deviation of log odds that a prior may be widened to."""
AREA_OVERLAP_DISCOUNT = 1.0
"""The same as the next, for areas that are measured one by one."""
OVERLAP_DISCOUNT = 0.5
"""Scales the number of coefficients that the data determine, since basis functions overlap."""

# Estimating tables (estimates.py), and drawing to them (rounding.py and tails.py)

TAIL_SHARE = 0.05
"""The share of the rows, at each end of an ordered variable, whose links are carried on within their levels."""
SMALL_MINORITY = 0.02
"""A variable is drawn after the target if fewer than this share of the rows lack its commonest level."""
SCALING_ROUNDS = 6
"""How often each conditional is scaled toward its fitted tables."""
BALANCED_ROWS = 20
"""The fewest rows in the mean cell of a table whose counts are held to their expectations."""
POLISH_STEPS = (0.8, 0.6, 0.4)
"""How far the drawn rows are corrected toward each fitted table, round by round. Whole steps overshoot small cells."""
EMPTY_FRACTION = 0.15
"""A cell may be empty if its estimate is under this fraction of what independence would give."""
EMPTY_SIGMAS = 2.0
"""It is taken for empty if the estimate is also under this many σ."""
EMPTY_EVIDENCE = 1.0
"""Independence must give at least this many σ."""
PLACE_SPREAD = 0.4
"""The standard deviation of log odds from place to place that is expected of a weak link."""
LEAST_MIXING = 0.2
"""That of a strong link is at most `PLACE_SPREAD` over this."""
LEAST_PAIR_SPREAD = 0.05
"""The least standard deviation that is expected of a pair's coefficients."""
DECIDED_STRENGTH = 0.7
"""The fraction of the greatest possible strength above which place is taken to decide a category."""
TERRITORY_SIGMAS = 40
"""Such categories start from compact territories if the median one has fewer rows than this many σ."""
TERRITORY_WIDTH = 0.7
"""The squared distance at which a territory's weight falls to 1/e, over that which would just hold its rows."""
TERRITORY_DOUBT = 4
"""The χ² by which a territory may fit worse than an even scatter."""
LEAST_DECIDED = 0.3
"""The least strength of such a link, since noise alone can exceed that fraction for a rare value."""
SHARPENING = 6
"""The power to which such a category's odds are raised."""
BORDER_FREEDOM = 10
"""How freely such a category's borders move so that it reaches its noisy total."""
MISFIT_TOLERANCE = 1.5
"""How many times worse the sharpened shares may fit the noisy sums."""
LOCATION_ERROR = 0.1
"""The relative error expected of the number of released rows in a zone."""
