"""Per-node tables that nodes maintain and exchange in beacons. Feature sets and policies select the ones they need."""
