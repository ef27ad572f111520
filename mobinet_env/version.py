"""The release number, which every stored model and result records."""

__version__ = "0.3.0"
