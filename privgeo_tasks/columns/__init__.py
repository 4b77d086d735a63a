"""Column types: how each is read, held as numbers, modelled, written and shown."""
