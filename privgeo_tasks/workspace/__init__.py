"""The home, the job, and the folders that belong to them."""
