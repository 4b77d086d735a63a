"""The tuned constants of the point model. None bears on privacy.

All were chosen while the tables of docs/accuracy.md were in use, and no search over their values is on record. A
figure below is the effect of switching one off, on the first three of those tables, with four keys each and cells
counted at λ = 3. A constant with no figure has not been measured alone. Retune with `python -m benchmarks.accuracy`.
The constants that choose the cells are in measurements/cells.py.
"""

SELECTION_BIAS = 0.18
"""What each cell adds to the sum of the noisy counts, in noise scales: a cell whose noise happens to be high is more
often halved, and so keeps it. At 0, a release has about 500 points too many, in place of about 70."""

SELECTION_BIAS_ERROR = 0.25
"""The relative standard error that is assumed of that bias."""

FAINT_SCALES = 3
"""A remote cell is emptied if its count is under this many noise scales, which noise alone passes in one empty cell
of forty. Without the rule, counts in squares are as good, but 7% to 30% more points lie far from any record."""

REMOTE_MASS_RATIO = 48
"""A cell is remote if its mass is over this many times that of a typical record's cell."""

TILE_HALVINGS = 2
"""How many times a cell is halved into tiles. More tiles are smoother, and take more time and memory."""

WIDE_CELLS = 1 << 11
WIDE_TILE_HALVINGS = 4
"""The same for this many of the widest cells, which are the ones that show on a map."""

SMOOTHING_ROUNDS = 6
"""How often each tile's density is averaged with its neighbours'. At 0, the error of counts in squares is up to 3%
higher, and 33% to 51% more points lie far from any record."""

OWN_WEIGHT = 1.0
"""A tile's weight in that average, beside 1 for each of its four neighbours."""

NOISE_ALLOWANCE = 9
"""How much of an area's squared shortfall is put down to noise, in variances: three standard deviations."""

BORDER_DOUBT = 0.5
"""For a cell across an area's border: 1 if its records all lay on one side, 0 if they spread as its tiles do."""
