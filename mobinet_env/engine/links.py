"""The links of the current step: updating them, and looking them up."""

import math

import numpy as np

from mobinet_env.compiled.hooks import call_hooks
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import draw_normal
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.neighbour_search import link_pairs, search_neighbours
from mobinet_env.engine.state import World
from mobinet_env.engine.state.topology import Chunk, Links


@routine
def degree(links: Links, node: int) -> int:
    """Return the number of the node's neighbours."""
    return links.start[node + 1] - links.start[node]


@routine
def are_linked(links: Links, node: int, other: int) -> bool:
    """Return whether the two nodes are neighbours in this step."""
    if (links.signature[node] >> np.uint64(other & 63)) & np.uint64(1):
        for link in range(links.start[node], links.start[node + 1]):
            if links.neighbour[link] == other:
                return True
    return False


@routine
def find_link(links: Links, node: int, other: int) -> int:
    """Return the index of the link from `node` to `other`, or -1."""
    low, high = links.start[node], links.start[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if links.neighbour[middle] == other:
            return middle
        low, high = (middle + 1, high) if links.neighbour[middle] < other else (low, middle)
    return NO_INDEX


@routine
def distance(world: World, node: int | np.uint32, other: int | np.uint32) -> float:
    """Return the distance in metres between the positions that two nodes measure."""
    return math.sqrt((world.x[node] - world.x[other]) ** 2 + (world.y[node] - world.y[other]) ** 2)


@routine
def update_links(world: World) -> bool:
    """Move the nodes and link them. Returns false if `world.links` must grow first; then call it again."""
    chunk, links, settings = world.chunk, world.links, world.settings
    if settings.has_positions:
        step = world.time - chunk.first
        for node in range(world.nodes):
            world.x[node], world.y[node] = chunk.positions[step, 0, node], chunk.positions[step, 1, node]
    is_changed = True
    if settings.uses_contacts:
        _update_active_contacts(chunk, world.time)
        is_changed = chunk.is_active_changed or world.energy.deaths > 0
        if is_changed and not _link_active_contacts(links, chunk):
            return False
    elif not search_neighbours(links, world.x, world.y, world.range_m):
        return False
    if is_changed:
        call_hooks(world.hooks.on_links, world)
        _index_links(links)
    world.counters.beacon_steps += links.linked_count
    if settings.tracks_contacts:
        world.counters.contacts += _mark_fresh_links(links)
    if settings.position_noise > 0:
        for node in range(world.nodes):
            world.x[node] += settings.position_noise * draw_normal(world.noise_streams, node)
            world.y[node] += settings.position_noise * draw_normal(world.noise_streams, node)
    return True


@routine
def _update_active_contacts(chunk: Chunk, step: int) -> None:
    if chunk.earliest_down <= step:
        count, chunk.earliest_down = 0, math.inf
        for position in range(chunk.active_count):
            down = chunk.contacts[chunk.active[position]].down
            if down > step:
                chunk.active[count], chunk.earliest_down = chunk.active[position], min(chunk.earliest_down, down)
                count += 1
        chunk.active_count, chunk.is_active_changed = count, True
    while chunk.next_contact < len(chunk.contacts) and chunk.contacts[chunk.next_contact].up < step + 1:
        down = chunk.contacts[chunk.next_contact].down
        if down > step:
            chunk.active[chunk.active_count], chunk.is_active_changed = chunk.next_contact, True
            chunk.active_count, chunk.earliest_down = chunk.active_count + 1, min(chunk.earliest_down, down)
        chunk.next_contact += 1


@routine
def _link_active_contacts(links: Links, chunk: Chunk) -> bool:
    links.required_capacity = 2 * chunk.active_count
    if links.required_capacity > len(links.neighbour):
        return False
    for position in range(chunk.active_count):
        contact = chunk.contacts[chunk.active[position]]
        links.pairs[position, 0], links.pairs[position, 1] = contact.a, contact.b
    link_pairs(links, chunk.active_count)
    first, count = 0, 0
    for node in range(len(links.signature)):  # A pair with several contacts in this step gets one link.
        previous = NO_INDEX
        for link in range(first, links.start[node + 1]):
            neighbour = links.neighbour[count] = links.neighbour[link]
            count, previous = count + (neighbour != previous), neighbour
        first, links.start[node + 1] = links.start[node + 1], count
    chunk.is_active_changed = False
    return True


@routine
def _index_links(links: Links) -> None:
    """Fill in `linked` and `owner`."""
    linked_count, link_count = 0, links.start[len(links.signature)]
    for node in range(len(links.signature)):
        links.linked[linked_count] = node
        linked_count += links.signature[node] != 0
    links.linked_count = linked_count
    for link in range(link_count):
        links.owner[link] = 0
    for index in range(linked_count):
        links.owner[links.start[links.linked[index]]] = links.linked[index]
    node = 0
    for link in range(link_count):
        node = links.owner[link] = max(node, links.owner[link])


@routine
def _mark_fresh_links(links: Links) -> int:
    """Merge this step's sorted links with the previous step's, without branches. Returns the number of new pairs."""
    count = links.start[len(links.signature)]
    old, new, kept = np.uint64(0), np.uint64(0), 0  # Unsigned, so that indexing does not test for negative numbers.
    for link in range(count):
        links.fresh[link] = True
    while old < np.uint64(links.previous_count) and new < np.uint64(count):
        previous_key, key = links.previous_keys[old], _get_link_key(links, new)
        links.fresh[new] = previous_key != key
        kept += previous_key == key
        old, new = old + np.uint64(previous_key <= key), new + np.uint64(previous_key >= key)
    for link in range(count):
        links.previous_keys[link] = _get_link_key(links, np.uint64(link))
    links.previous_count = count
    return (count - kept) // 2


@routine
def _get_link_key(links: Links, link: np.uint64) -> np.int64:
    return np.int64(links.owner[link]) << 32 | links.neighbour[link]
