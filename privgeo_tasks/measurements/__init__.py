"""What may be asked of the records, and the noisy answers."""
