"""What compiled code is written with: kernels, shared state, hooks, random streams and SIMD vectors."""
