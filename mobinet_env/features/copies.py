"""The columns that multi-copy actions need. The environments append them when `copies` is set."""

from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.struct import Stateless
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.packets import has_packet
from mobinet_env.features.sets import FeatureRequest, FeatureSet, create_no_tables, rows_of, skip_update

COLUMNS = ("spare_tokens", "candidate_has_copy")
SPARE_TOKENS, HAS_COPY = range(2)


@kernel
def _write_rows(request: FeatureRequest, tables: Stateless) -> None:
    world, out, batch = request.world, rows_of(request), request.world.decisions
    for decision in range(request.first, request.end):
        copy = copy_of(world, decision)
        for row in range(batch.start[decision], batch.start[decision + 1]):
            values = out[row - batch.start[request.first]]
            values[SPARE_TOKENS] = 1 - 1 / max(1, copy.tokens)
            values[HAS_COPY] = row == batch.start[decision] or has_packet(world, batch.candidate[row], copy.packet)


# The engine already keeps the summary vectors, and counts their bytes.
COPIES = FeatureSet("copies", 1, COLUMNS, create_no_tables, skip_update, _write_rows, shared=1, positions=False)
