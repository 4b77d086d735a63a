"""The noisy measurements. Each states its neighbours, sensitivity and source."""
