"""100 million points, beside our own 10 million. It needs 25 GB of disk."""

from benchmarks import harness, inputs


def run(scratch):
    large, small = (harness.release(inputs.points(scratch, rows)) for rows in (100_000_000, 10_000_000))
    harness.show("100,000,000 points", large, "10,000,000", small, at_most=11, at_most_gb=4)
