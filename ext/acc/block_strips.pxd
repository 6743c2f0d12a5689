# How weights of 4 or 8 bits lie in memory. `cpu_acc.blocks` packs them.
#
# A strip is STRIP columns, block after block. A block is its columns' scales, then their zero points, and then their
# codes, one 32-bit word of each column at a time. The integer product may ask for two: see code_lanes.h.

from libc.stdint cimport uint8_t

from codes cimport high_nibbles, load_halves, low_nibbles
from integers cimport as_floats, widened
from simd cimport LANES, load, splat, vfloat

cdef enum:
    STRIP_WIDTH = 2  # Vectors.
    STRIP = STRIP_WIDTH * LANES
    WORD_BYTES = 4 * STRIP
    STREAM_AHEAD = 4096  # Bytes by which a single row prefetches.

ctypedef struct Strips:
    int bits
    int scale_bits  # 16 or 32.
    int zero_bits  # 0 if every zero point is the middle code; 4, 8, or 32 for floats. Nibbles pair the two vectors.
    Py_ssize_t blocks, block, words  # In a strip; the weights and the words of one column in a block.
    Py_ssize_t header_bytes, strip_bytes


cdef inline Strips strips_of(object packed) except *:
    cdef Strips s
    s.bits, s.scale_bits, s.zero_bits = packed.bits, packed.scale_bits, packed.zero_bits
    s.blocks, s.block, s.words = packed.blocks, packed.block, packed.block * packed.bits // 32
    s.header_bytes = STRIP * (s.scale_bits + s.zero_bits) // 8
    s.strip_bytes = s.blocks * (s.header_bytes + s.words * WORD_BYTES)
    return s


cdef inline vfloat scales_of(const Strips* s, const uint8_t* header, int vector) noexcept nogil:
    if s.scale_bits == 16:
        return load_halves(header + 2 * LANES * vector)
    return load(<const float*>header + LANES * vector)


cdef inline vfloat zeros_of(const Strips* s, const uint8_t* header, int vector) noexcept nogil:
    cdef const uint8_t* zeros = header + STRIP // 8 * s.scale_bits
    if s.zero_bits == 0:
        return splat(1 << s.bits - 1)
    if s.zero_bits == 4:
        return as_floats(high_nibbles(widened(zeros)) if vector else low_nibbles(widened(zeros)))
    if s.zero_bits == 8:
        return as_floats(widened(zeros + LANES * vector))
    return load(<const float*>zeros + LANES * vector)
