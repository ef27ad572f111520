"""Movement on street maps in well-known text (WKT)."""
