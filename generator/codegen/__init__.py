"""Chooses the kernels of each program, and prints them as C and CUDA."""
