"""Looking up the contacts that overlap the current step, under a link rate."""

from mobinet_env.compiled.kernel import routine
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.links import find_link
from mobinet_env.engine.state import World


@routine
def index_contacts(world: World) -> None:
    """Chain the active contacts of each pair from its link."""
    chunk, first_contact = world.chunk, world.transfers.first_contact
    for link in range(world.links.start[world.nodes]):
        first_contact[link] = NO_INDEX
    for position in range(chunk.active_count):
        index = chunk.active[position]
        link = find_link(world.links, chunk.contacts[index].a, chunk.contacts[index].b)
        if link != NO_INDEX:  # A dead node has contacts, and no links.
            chunk.next_parallel[index], first_contact[link] = first_contact[link], index


@routine
def get_first_contact(world: World, node: int, other: int) -> int:
    """Return the index of a contact of the pair in this step, or -1. `Chunk.next_parallel` leads to the others."""
    link = find_link(world.links, min(node, other), max(node, other))
    return NO_INDEX if link == NO_INDEX else world.transfers.first_contact[link]


@routine
def find_contact(world: World, node: int, other: int, time: float, radio: int) -> int:
    """Return the index of the pair's fastest contact that is up at `time`, or -1. `radio` is -1 for any radio."""
    contacts, index, best = world.chunk.contacts, get_first_contact(world, node, other), NO_INDEX
    while index != NO_INDEX:
        contact = contacts[index]
        is_usable = contact.up <= time < contact.down and (radio == NO_INDEX or radio == contact.radio)
        if is_usable and (
            best == NO_INDEX or (contact.rate, -contact.radio) > (contacts[best].rate, -contacts[best].radio)
        ):
            best = index
        index = world.chunk.next_parallel[index]
    return best
