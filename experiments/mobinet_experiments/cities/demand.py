"""The demand of a generated city: pedestrians who pause at hubs, cars with several stops, and through traffic."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from mobinet_experiments.cities.network import SIDE, Network

_WALKING_SPEED = 1.2  # m/s
_DRIVING_SPEED = 9.0  # m/s: above a car's mean speed, so that its route outlasts the simulation.


@dataclass(frozen=True)
class _DemandModel:
    """The parameters that all trips of one city share."""

    network: Network
    rng: np.random.Generator
    hub_streets: np.ndarray  # Streets with a bus stop, a shop or a school.
    weights_by_street: np.ndarray  # Each street's probability as a destination.
    pause_seconds: float  # Mean seconds.
    walk_scale: float  # Metres over which a destination's weight for a pedestrian falls by a factor of e.
    end: int

    def sample_destination(self, street: int | None = None, distance_scale: float = np.inf) -> int:
        """Sample a street other than `street`, with weights that decay over `distance_scale` metres from it."""
        weights = self.weights_by_street.copy()
        if street is not None:
            weights *= np.exp(-self.measure_distances(street) / distance_scale)
            weights[[street, street ^ 1]] = 0
        return int(self.rng.choice(len(weights), p=weights / weights.sum()))

    def measure_distances(self, street: int) -> np.ndarray:
        midpoints = self.network.midpoints
        return np.hypot(*(midpoints - midpoints[street]).T)


def sample_demand(network: Network, nodes: int, end: int, walk_scale: float, rng: np.random.Generator) -> Element:
    """Return SUMO routes for `nodes` pedestrians, cars and riders present until `end` s, and for unrecorded traffic."""
    centre, spread = rng.uniform(450, 1050, 2) * (network.side / SIDE), rng.uniform(400, 1500)
    centrality = np.exp(-((np.hypot(*(network.midpoints - centre).T) / spread) ** 2)) * np.where(network.is_main, 4, 1)
    hub_streets = rng.choice(len(centrality), rng.integers(5, 25), replace=False, p=centrality / centrality.sum())
    weights_by_street, hub_fraction = centrality / centrality.sum(), rng.uniform(0.3, 0.9)
    weights_by_street *= 1 - hub_fraction
    weights_by_street[hub_streets] += hub_fraction * rng.dirichlet(np.full(len(hub_streets), 2.0))
    model = _DemandModel(
        network,
        rng,
        hub_streets,
        weights_by_street,
        float(np.exp(rng.uniform(np.log(60), np.log(1000)))),
        walk_scale,
        end,
    )

    routes = Element("routes")
    SubElement(routes, "vType", id="car", speedDev="0.1")
    SubElement(SubElement(routes, "vType", id="through"), "param", key="has.fcd.device", value="false")
    cars = round(nodes * rng.uniform(0.05, 0.35))
    riders = round(cars * rng.uniform(0, 1) * (rng.random() < 0.5))
    for car in range(cars):
        _add_car(routes, model, car, with_rider=car < riders)
    walker, solo_probability = 0, rng.uniform(0.7, 1)
    while walker < nodes - cars - riders:
        size = min(int(rng.geometric(solo_probability)), nodes - cars - riders - walker)
        _add_pedestrian_group(routes, model, range(walker, walker + size))
        walker += size
    main_streets = np.flatnonzero(network.is_main)
    for flow in range(rng.integers(4, 12)):
        start = rng.choice(main_streets)
        distant_streets = main_streets[
            np.argsort(model.measure_distances(int(start))[main_streets])[-len(main_streets) // 3 :]
        ]
        rate = {"period": f"exp({rng.uniform(0.02, 0.1):.3f})", "begin": "0", "end": str(end)}
        SubElement(
            routes,
            "flow",
            {"id": f"f{flow}", "type": "through", "from": str(start), "to": str(rng.choice(distant_streets))} | rate,
        )
    return routes


def _add_car(routes: Element, model: _DemandModel, number: int, with_rider: bool) -> None:
    rng, street, time = model.rng, int(model.rng.integers(len(model.weights_by_street))), 0.0
    car = SubElement(routes, "trip", {"id": f"car{number}", "type": "car", "from": str(street), "depart": "0"})
    car.attrib |= {"departPos": "random_free"}
    first = street
    while time < model.end:
        target, pause_seconds = (
            model.sample_destination(street),
            1 + rng.exponential(model.pause_seconds) * (rng.random() < 0.7),
        )
        time += model.measure_distances(street)[target] / _DRIVING_SPEED + pause_seconds
        until = {"until": str(model.end + 1)} if time >= model.end else {}
        stop_position = {"lane": f"{target}_1", "endPos": f"{-rng.uniform(2, 25):.1f}", "friendlyPos": "true"}
        SubElement(car, "stop", stop_position | until, duration=f"{pause_seconds:.0f}", parking="true")
        street = target
    car.set("to", str(street))
    if with_rider:
        rider = SubElement(routes, "person", id=f"rider{number}", depart="triggered")
        SubElement(rider, "ride", {"from": str(first), "to": str(street), "lines": f"car{number}"})
        SubElement(rider, "stop", lane=f"{street}_0", until=str(model.end + 1))


def _add_pedestrian_group(routes: Element, model: _DemandModel, numbers: range) -> None:
    """Add pedestrians who share one route and one speed."""
    rng, street, stages = model.rng, model.sample_destination(), []
    speed_factor = f"{np.clip(rng.normal(_WALKING_SPEED, 0.2), 0.6, 1.7) / 1.39:.2f}"  # Relative to SUMO's 1.39 m/s.
    time, start = 0.0, rng.uniform(2, 20)
    while time < model.end:
        pause_seconds = 1 + rng.exponential(model.pause_seconds) * (1 if street in model.hub_streets else 0.3)
        target = model.sample_destination(street, distance_scale=model.walk_scale)
        stages.append(("stop", {"lane": f"{street}_0", "duration": f"{pause_seconds:.0f}"}))
        stages.append(
            (
                "walk",
                {"to": str(target), "arrivalPos": f"{rng.uniform(2, 20 if target in model.hub_streets else 40):.1f}"},
            )
        )
        time, street = time + pause_seconds + model.measure_distances(street)[target] / 1.7, target
    stages.append(("stop", {"lane": f"{street}_0", "until": str(model.end + 1)}))
    stages[0][1].update(endPos=f"{start:.1f}", friendlyPos="true")
    for number in numbers:
        walker = SubElement(
            routes, "person", id=f"walker{number}", depart="0", departPos=f"{start:.1f}", speedFactor=speed_factor
        )
        for tag, attributes in stages:
            SubElement(walker, tag, attributes)
