"""Rule-based forwarding policies and routing protocols."""
