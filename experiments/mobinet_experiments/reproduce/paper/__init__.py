"""The tables, figures and claims of Park et al. (arXiv 2509.23913)."""
