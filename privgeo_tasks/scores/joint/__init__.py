"""Joint scores: those of several dimensions at once, whether of place, of two columns, or of a column and place."""
