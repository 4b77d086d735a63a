"""Every HTML page, and its words."""
