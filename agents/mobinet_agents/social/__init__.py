"""`drl-social`: a learned multi-copy policy that uses contact history alone."""
