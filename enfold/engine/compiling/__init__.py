"""Compiling the kernels before a user has to wait for them."""
