"""Every policy on the same scenarios, and the ablations of the learned ones."""
