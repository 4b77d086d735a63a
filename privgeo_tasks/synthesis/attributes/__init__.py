"""From noisy tables to a model of the attributes, and from the model to values for the released geometry."""
