"""Components that the protocols share: three learning methods, control messages and route computation."""
