"""The constants of error bars and samples.

Those of error bars were set with benchmarks/intervals.py on the five tables of points, and then checked on others.
docs/accuracy.md has the coverage.
"""

REVISION = 2  # part of the cache's path: raise it with any change to how replicates are made
REPLICATES = 12  # their root mean square is then good to about a fifth

# Errors over that root mean square have heavy tails, like Student's t with so many degrees of freedom.
TAIL_DEGREES = 4

# Points are bunched over stretches of so many rows for each unit of the noise scale of the cells' counts,
BUNCH_ROWS_PER_SCALE = 7
BUNCH_SHIFT = 0.35  # and move by about this share of a stretch.

# The share of rows that are given random links, which is about the correlation that they add to a pair of columns.
SHARE_PER_SIGMA = 0.8  # of the score of pairs: what is too faint to be seen
SHARE_PER_PAIR_ERROR = 0.5  # beyond two sigmas: what was seen to be wrong
SHARE_PER_VARIATION = 1.3  # beyond one sigma, for a link that the certificate names as unmeasured
MOST_SHARE = 0.3  # a 90% interval of a correlation then reaches 0.7 each way
WAVE_LENGTHS = (16, 10, 6, 4, 2.5, 1.5, 1, 0.5)  # of the random pattern, in standard deviations of the positions

# In each stretch of so many rows along the curve, this share is sorted by one column.
CLUSTER_ROWS = 500
CLUSTER_SHARE = 0.35

TRIPLE_SPREAD = 0.55  # the relative error of a cell in a table of three columns, over the strength of its pairs
TRIPLE_QUANTILES, MOST_TRIPLE_GROUPS = 8, 64  # of a number, and of any column, in such a table
MOST_TRIPLE_COLUMNS = 5  # chosen afresh for each replicate

ABSENT_SIGMAS = 0.5  # the rows of the categories that a release lacks, in the σ of the score of their column

SAMPLE_EPSILON = 30  # of the rerun that draws a sample, whose noise is then small beside the release's own
SPARE_SHARE, SPARE_ROWS = 0.01, 100  # drawn beyond those asked for, since the number that a run gives is noisy
MOST_ROWS = 10_000_000  # of a sample or of mock rows, which are held in memory
