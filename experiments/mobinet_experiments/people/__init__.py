"""Contact traces of people: the real ones that ship with MobiNet, generated ones, and their workload."""
