"""Benchmarks. A new group is a module with `cases(options)`, and a line in `GROUPS`."""

GROUPS = {
    "workload": "Every policy on workload W, beside The ONE",
    "flooding": "A tenth of W, for the routers on which the peers are slow",
    "town": "The ONE's routers on a street map, beside The ONE",
    "town_scale": "Direct delivery in ten times the town",
    "links": "Links that carry bytes, long runs, the event log and idle traces",
    "inputs": "Every policy on sparse, dense, busy and city-like networks",
    "scale": "Ten times the nodes, and ten times the steps",
    "large": "Gossip among 5,000 nodes",
    "scoring": "The compiled forward pass, beside a matrix product",
    "training": "The first round of each recipe",
    "readers": "Every trace reader, and ten times its input",
    "fcd": "A window from 1 GB of SUMO output, beside sumolib",
    "environments": "The RL environments, beside CartPole and MPE",
    "sb3": "SB3 trainings, and the environment's share of them",
    "memory": "The environments over a million steps",
    "reports": "Reproductions with short runs, and their reports alone",
    "start": "First-use compilation, and later starts",
}
