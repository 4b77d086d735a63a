"""The contract's `rules`: testing rows against them, and making rows obey them."""
