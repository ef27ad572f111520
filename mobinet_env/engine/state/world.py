"""The state of one run, which every kernel receives."""

from mobinet_env.compiled.arrays import Floats, Words
from mobinet_env.compiled.hooks import Hooks
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.state.packets import Buffers, Copies, Decisions, Evictions, Packets, Sends
from mobinet_env.engine.state.radio import ControlTraffic, Energy, LinkLayer, Misbehaviour, Transfers
from mobinet_env.engine.state.topology import Chunk, Links
from mobinet_env.records import EventArray


class Settings(Struct):
    """What the scenario and the policy's `Needs` fix for the run."""

    ttl: int
    buffer: int  # The scenario's; a group may have its own.
    ttl_seconds: Floats  # [source node] infinite for none.
    deadline_resolution: int
    position_noise: float
    has_positions: bool
    uses_contacts: bool  # Links come from `Chunk.contacts`, and not from a search in each step.
    is_timed: bool  # Links have a rate.
    auto_deliver: bool
    tokens: int
    multi_copy: bool
    spreads_news: bool
    floods: bool
    decides: bool = False
    min_tokens: int = 1  # This and the next field are those of `Compiled`, while only its kernel decides.
    skips_holders: bool = False
    tracks_contacts: bool = False


class LoopControl(Struct):
    phase: int = 0
    until: int = 0  # The step at which `advance_world` returns `DONE`.
    pauses: int = 0  # Bit mask of the optional events at which it returns.
    watched: int = -1  # A packet id that gets its decisions even if the policy makes none.


class EngineHooks(Struct):
    """Lists of kernels `hook(world, state)`, in the order of a step. What is off has no hook, and is not compiled."""

    on_links: Hooks  # May remove links.
    on_step: Hooks  # Before packets are created: the first beacon.
    on_decide: Hooks  # On each batch: features, then the policy.
    on_rank_sends: Hooks  # May set the priorities of the intended sends.
    on_attempt: Hooks  # Decides which sends get across, unless the link is ideal.
    on_transmit: Hooks  # Timed transfers, or the flood.
    on_deadline: Hooks  # When a packet may have expired.
    on_transmitted: Hooks  # In every step, once all copies have arrived.
    on_sent: Hooks  # If any send ended in this step.
    on_overflow: Hooks  # At any point where a buffer is overfull: lists and ranks its copies.
    on_evict: Hooks  # Then drops them.


class Counters(Struct):
    contacts: int = 0  # Links that came up.
    beacon_steps: int = 0  # Node-steps with a neighbour.
    control_bytes: float = 0.0  # What hooks add, beside the fixed size of the beacons.
    completed: int = 0  # Transmissions that arrived.
    aborted: int = 0  # Transmissions that started and did not arrive.


class EventLog(Struct):
    """The first `count` records are the events that Python has not collected yet."""

    records: EventArray
    is_enabled: bool
    count: int = 0


class World(Struct):
    """One run."""

    nodes: int
    range_m: float
    x: Floats  # [node, padded] the position that the node measures, m; NaN if absent or on a contact trace.
    y: Floats
    settings: Settings
    loop: LoopControl
    hooks: EngineHooks
    counters: Counters
    chunk: Chunk
    links: Links
    packets: Packets
    copies: Copies
    buffers: Buffers
    evictions: Evictions
    decisions: Decisions
    sends: Sends
    link_layer: LinkLayer
    transfers: Transfers
    control: ControlTraffic
    energy: Energy
    misbehaviour: Misbehaviour
    events: EventLog
    policy_streams: Words  # [node]
    noise_streams: Words  # [node]
    order_key: int  # Seeds the order of candidates.
    time: int = 0
