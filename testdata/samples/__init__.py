"""Samples of each family of ops, for op_sampler.py."""
