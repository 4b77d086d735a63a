"""The commands of `privgeo`, one file for each. `options`, `showing`, `startup` and `first_contract` serve them.

A command imports what is slow to load inside its function, so that `--help` stays quick.
"""
