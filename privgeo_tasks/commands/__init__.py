"""The subcommands of `privgeo`."""
