"""Plumbing that knows nothing of privacy: files, threads, arrays and numbers in words."""
