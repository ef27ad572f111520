"""Forwarding policies for delay-tolerant networks, one module each."""
