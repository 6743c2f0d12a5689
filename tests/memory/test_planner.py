import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armnn_py.errors import RunError
from armnn_py.memory import ArenaLayout, Block

LIFETIMES = st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 20), st.integers(0, 8)), max_size=30)
SCRATCH = st.lists(st.tuples(st.integers(0, 28), st.integers(0, 1000)), max_size=10)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(LIFETIMES, SCRATCH, st.sampled_from([1, 64, 512]), st.sampled_from([None, 1024, 2500]))
def test_live_blocks_never_overlap(lifetimes, scratch, alignment, limit):
    blocks = [Block(size, first, first + length) for size, first, length in lifetimes]
    layout = ArenaLayout(blocks, alignment, limit)
    blocks += [layout.add_scratch(size, layer) for layer, size in sorted(scratch)]
    for block in blocks:
        index, offset = layout.locate(block)
        assert offset % alignment == 0
        assert offset + block.size <= layout.allocations[index] <= (limit or layout.size)
    for a, b in itertools.combinations([block for block in blocks if block.size], 2):
        if a.first <= b.last and b.first <= a.last:
            assert a.offset + a.size <= b.offset or b.offset + b.size <= a.offset
    busiest = max(sum(block.size for block in blocks if block.first <= time <= block.last) for time in range(30))
    assert layout.size >= layout.lower_bound == busiest


def test_a_chain_needs_only_two_places():
    assert ArenaLayout([Block(640, time, time + 1) for time in range(50)], 64).size == 1280


def test_a_block_over_the_allocation_limit_is_refused():
    with pytest.raises(RunError, match="2,000 bytes is larger than the 1,024"):
        ArenaLayout([Block(2000, 0, 1)], 64, 1024)
