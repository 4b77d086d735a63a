"""From a source to a snapshot, and the refusals that the records foretell."""
