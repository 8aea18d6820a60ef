"""JAGS, stanli, CmdStan and R: the only importers of those libraries."""
