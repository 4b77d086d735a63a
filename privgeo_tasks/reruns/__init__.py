"""Running the stages again on public rows, which costs no budget: error bars, test data and rehearsals."""
