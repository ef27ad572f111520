"""Text to values: the parsing that position, contact and message tables share."""
