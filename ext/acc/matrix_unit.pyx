"""Products and convolutions on a matrix unit: of floats, of bytes, of weights in blocks, and for attention.

The unit multiplies 16 rows by 16 columns, 64 bytes deep: one *step*. Two such tiles each way make a *square* of
SIDE by SIDE sums. A task gathers the windows of a block of rows as [strip of SIDE rows][step][part][row][64 bytes], and
multiplies each strip by each panel of SIDE columns, which lies as [step][part][16 words of depth][column]. Only split
floats have more than one part. Each task configures the tiles and releases them, so no thread keeps any state.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from armnn_py._ext.layout cimport Epilogue, PixelStep, Sliding, follow_window
from armnn_py._ext.step cimport Operand, Step, address, floats
from integers cimport vint
from simd cimport (
    LANES, at_least, clamp, even_size, lane_max, lane_sum, load, load_some, magnitude, pieces, prefetch, round_up,
    splat, store, store_some, vfloat,
)

cdef extern from "matrix_unit.h" nogil:
    enum:
        TOP_LEFT
        TOP_RIGHT
        BOTTOM_LEFT
        BOTTOM_RIGHT
        TOP_ROWS
        BOTTOM_ROWS
        LEFT_WEIGHTS
        RIGHT_WEIGHTS

    bint request_tiles()
    void configure_tiles(int depth)
    void release_tiles()
    void zero_tile(int tile)
    void load_tile(int tile, const void* source, Py_ssize_t stride)
    void store_tile(int tile, void* target, Py_ssize_t stride)
    void dot_bfloat_tiles(int sums, int a, int b)
    void dot_unsigned_tiles(int sums, int a, int b)
    void dot_signed_tiles(int sums, int a, int b)
    vfloat leading_part(vfloat)
    vfloat nearest_bfloat(vfloat)
    vfloat bfloat_pairs(vfloat first, vfloat second)
    vint wrapping_sum(vint, vint)

cdef enum:
    HALF = 16
    SIDE = 2 * HALF
    SIDE_VECTORS = SIDE // LANES
    STEP_BYTES = 64
    PART_BYTES = SIDE * STEP_BYTES  # Of a strip or a panel, in one step.
    BLOCK_BYTES = 1 << 19  # Of a task's rows: a quarter of the L2 cache.
    MOST_ROWS = 256  # In a block, so that its results are still in the cache for the epilogue.
    LINES = 4  # Gathered windows that a worker has room for.
    TASK_WORK = 1 << 20  # Multiply-adds below which a task is not worth another thread.
    TASKS_PER_THREAD = 4

cdef enum Operands:
    BFLOATS, TWO_PARTS, THREE_PARTS, UNSIGNED_BYTES, SIGNED_BYTES

PANEL_WIDTH, STEP_LENGTH = SIDE, STEP_BYTES

ctypedef struct Cut:
    # How a product's tasks share its rows and panels.
    Py_ssize_t block_rows, row_blocks, column_blocks

ctypedef struct Block:
    # One task's share of a group, and its worker's scratch.
    Py_ssize_t task, group, top, rows, first_panel, end_panel
    const uint8_t* x
    char* out
    uint8_t* packed
    uint8_t* lines
    Operands operands
    bint is_redone

ctypedef struct Panel:
    const uint8_t* weights
    const uint8_t* third_parts
    const uint8_t* upcoming  # Each step prefetches `pace` bytes from here, and half as many of their third parts.
    const uint8_t* upcoming_third_parts
    Py_ssize_t pace

ctypedef struct Cursor:
    # An output pixel, and the first channel of its group in the image that it reads.
    const uint8_t* image
    Py_ssize_t x, y


def request_permission():
    """Whether this process may use the unit. No step of this module may run before it has said so."""
    return request_tiles()


cdef inline void load_rows(const uint8_t* rows, Py_ssize_t stride, bint both) noexcept nogil:
    """Unless `both` halves of the square are wanted, these functions leave out the bottom one."""
    load_tile(TOP_ROWS, rows, stride)
    if both:
        load_tile(BOTTOM_ROWS, rows + HALF * stride, stride)


cdef inline void load_weights(const uint8_t* weights) noexcept nogil:
    load_tile(LEFT_WEIGHTS, weights, 4 * SIDE)
    load_tile(RIGHT_WEIGHTS, weights + 4 * HALF, 4 * SIDE)


cdef inline void zero_square() noexcept nogil:
    zero_tile(TOP_LEFT)
    zero_tile(TOP_RIGHT)
    zero_tile(BOTTOM_LEFT)
    zero_tile(BOTTOM_RIGHT)


cdef inline void add_to_square(Operands operands, bint both) noexcept nogil:
    if operands == UNSIGNED_BYTES:
        dot_unsigned_tiles(TOP_LEFT, TOP_ROWS, LEFT_WEIGHTS)
        dot_unsigned_tiles(TOP_RIGHT, TOP_ROWS, RIGHT_WEIGHTS)
        if both:
            dot_unsigned_tiles(BOTTOM_LEFT, BOTTOM_ROWS, LEFT_WEIGHTS)
            dot_unsigned_tiles(BOTTOM_RIGHT, BOTTOM_ROWS, RIGHT_WEIGHTS)
    elif operands == SIGNED_BYTES:
        dot_signed_tiles(TOP_LEFT, TOP_ROWS, LEFT_WEIGHTS)
        dot_signed_tiles(TOP_RIGHT, TOP_ROWS, RIGHT_WEIGHTS)
        if both:
            dot_signed_tiles(BOTTOM_LEFT, BOTTOM_ROWS, LEFT_WEIGHTS)
            dot_signed_tiles(BOTTOM_RIGHT, BOTTOM_ROWS, RIGHT_WEIGHTS)
    else:
        dot_bfloat_tiles(TOP_LEFT, TOP_ROWS, LEFT_WEIGHTS)
        dot_bfloat_tiles(TOP_RIGHT, TOP_ROWS, RIGHT_WEIGHTS)
        if both:
            dot_bfloat_tiles(BOTTOM_LEFT, BOTTOM_ROWS, LEFT_WEIGHTS)
            dot_bfloat_tiles(BOTTOM_RIGHT, BOTTOM_ROWS, RIGHT_WEIGHTS)


cdef inline void store_square(float* square, bint both) noexcept nogil:
    store_tile(TOP_LEFT, square, 4 * SIDE)
    store_tile(TOP_RIGHT, square + HALF, 4 * SIDE)
    if both:
        store_tile(BOTTOM_LEFT, square + HALF * SIDE, 4 * SIDE)
        store_tile(BOTTOM_RIGHT, square + HALF * SIDE + HALF, 4 * SIDE)


cdef inline void multiply_square(
    const uint8_t* strip, Panel p, Py_ssize_t steps, float* square, Operands operands, bint both
) noexcept nogil:
    """The products of parts are in an order in which each needs new rows or new weights, but never both."""
    cdef bint is_split = operands == TWO_PARTS or operands == THREE_PARTS
    cdef Py_ssize_t offset
    zero_square()
    for _ in range(steps):
        load_rows(strip, STEP_BYTES, both)
        if operands == THREE_PARTS:
            load_weights(p.third_parts)
            add_to_square(operands, both)
        if is_split:
            load_weights(p.weights + PART_BYTES)
            add_to_square(operands, both)
        if operands == THREE_PARTS:
            load_rows(strip + PART_BYTES, STEP_BYTES, both)
            add_to_square(operands, both)
        load_weights(p.weights)
        add_to_square(operands, both)
        if operands == THREE_PARTS:
            load_rows(strip + 2 * PART_BYTES, STEP_BYTES, both)
            add_to_square(operands, both)
        if is_split:
            load_rows(strip + (PART_BYTES if operands == TWO_PARTS else 0), STEP_BYTES, both)
            add_to_square(operands, both)
        for offset in range(0, p.pace, 64):
            prefetch(p.upcoming + offset)
            if operands == THREE_PARTS:
                prefetch(p.upcoming_third_parts + offset // 2)
        strip += 3 * PART_BYTES if is_split else PART_BYTES
        p.weights += 2 * PART_BYTES if is_split else PART_BYTES
        p.upcoming += p.pace
        if operands == THREE_PARTS:
            p.third_parts += PART_BYTES
            p.upcoming_third_parts += p.pace // 2
    store_square(square, both)


cdef inline float* aligned_square(float* room) noexcept nogil:
    """The first cache line in `room`, which has 16 floats to spare."""
    return <float*>((<size_t>room + 63) & ~<size_t>63)


cdef Cut cut_of(
    Py_ssize_t rows, Py_ssize_t row_bytes, Py_ssize_t depth, Py_ssize_t panels, Py_ssize_t groups, int threads
) noexcept nogil:
    """Threads divide the rows if there are more rows than columns. Each block of columns gathers its rows again."""
    cdef Py_ssize_t strips = max(1, pieces(rows, SIDE)), work = groups * strips * panels * depth * SIDE * SIDE
    cdef Py_ssize_t wanted = 1 if threads == 1 else max(1, min(threads * TASKS_PER_THREAD, work // TASK_WORK))
    cdef Py_ssize_t most = max(1, min(BLOCK_BYTES // row_bytes, <Py_ssize_t>MOST_ROWS) // SIDE)
    cdef Cut cut
    if strips > panels:
        most = min(most, pieces(groups * strips, wanted))
    cut.block_rows = even_size(strips, most) * SIDE
    cut.row_blocks = pieces(rows, cut.block_rows)
    cdef Py_ssize_t blocks = groups * max(1, cut.row_blocks)
    cut.column_blocks = 1 if blocks >= wanted else min(panels, pieces(min(wanted, threads), blocks))
    if blocks < wanted and blocks * cut.column_blocks % threads and panels >= 4 * threads:
        cut.column_blocks = threads
    return cut


cdef inline Block block_of(const Cut* cut, Py_ssize_t rows, Py_ssize_t panels, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t part = task % cut.column_blocks, row_block = task // cut.column_blocks
    cdef Block b
    memset(&b, 0, sizeof(Block))
    b.task, b.group, b.top = task, row_block // cut.row_blocks, row_block % cut.row_blocks * cut.block_rows
    b.rows = min(cut.block_rows, rows - b.top)
    b.first_panel, b.end_panel = part * panels // cut.column_blocks, (part + 1) * panels // cut.column_blocks
    return b


cdef class WindowProduct(PixelStep):
    """A convolution in 1-D or 2-D, of which a matrix product is the case of one line and one tap.

    A subclass says how a window becomes a packed row, and how a square of sums becomes results.
    """

    cdef Sliding window
    cdef Epilogue epilogue
    cdef const uint8_t[:, :, ::1] weights, third_parts  # [group, panel, byte]
    cdef Operands operands
    cdef Cut cut
    cdef Py_ssize_t item_bytes, channels, depth, steps, row_bytes, columns, rows, worker_bytes

    cdef take(self, x, shape, window, panels, out, Epilogue epilogue, Operands operands):
        """`x` is taken to have `shape`."""
        self.attach(&self.x, x)
        self.attach(&self.out, out)
        follow_window(self, &self.window, shape, window)
        self.weights, self.epilogue, self.operands, self.item_bytes = panels, epilogue, operands, x.dtype.itemsize
        self.channels = shape[len(shape) - 1] // self.weights.shape[0]
        self.columns = out.shape[len(out.shape) - 1] // self.weights.shape[0]
        self.depth = self.window.kernel_height * self.window.kernel_width * self.channels
        self.steps = pieces(self.depth * (1 if operands == UNSIGNED_BYTES else 2), STEP_BYTES)
        is_split = operands == TWO_PARTS or operands == THREE_PARTS
        self.row_bytes = self.steps * STEP_BYTES * (3 if is_split else 1)
        panel_bytes = self.steps * PART_BYTES * (2 if is_split else 1)
        if self.weights.shape[1] != pieces(self.columns, SIDE) or self.weights.shape[2] != panel_bytes:
            raise ValueError("the weights do not fit the window")

    cdef check_length(self, Py_ssize_t length):
        """For an array with an entry for each column of each panel."""
        if length != self.weights.shape[0] * self.weights.shape[1] * SIDE:
            raise ValueError("the weights' parts differ in their columns")

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t groups = self.weights.shape[0], line_bytes = round_up(self.depth * self.item_bytes, 64)
        self.rows = self.window.batch * self.window.out_height * self.window.out_width
        self.cut = cut_of(self.rows, self.row_bytes, self.depth, self.weights.shape[1], groups, self.threads)
        self.tasks = groups * self.cut.row_blocks * self.cut.column_blocks
        self.worker_bytes = self.cut.block_rows * self.row_bytes + LINES * line_bytes + 4 * MOST_ROWS
        return self.threads * self.worker_bytes

    cdef inline Block block_at(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Block b = block_of(&self.cut, self.rows, self.weights.shape[1], task)
        b.x, b.out = <const uint8_t*>address(self.x), address(self.out)
        b.packed = <uint8_t*>address(self.scratch) + worker * self.worker_bytes
        b.lines = b.packed + self.cut.block_rows * self.row_bytes + 4 * MOST_ROWS
        b.operands = self.operands
        return b

    cdef inline int32_t* row_totals(self, const Block* b) noexcept nogil:
        """Room for a number for each of the block's rows."""
        return <int32_t*>b.lines - <Py_ssize_t>MOST_ROWS

    cdef inline Cursor cursor_at(self, const Block* b) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t line = b.top // w.out_width
        cdef Py_ssize_t first = line // w.out_height * w.height * w.width * self.x.pitch + b.group * self.channels
        return Cursor(b.x + first * self.item_bytes, b.top % w.out_width, line % w.out_height)

    cdef const uint8_t* next_window(self, Cursor* at, uint8_t* line) noexcept nogil:
        """The window at the cursor as one run, which is a copy in `line` unless it is one pixel of the image."""
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t pitch = self.x.pitch * self.item_bytes, length = self.channels * self.item_bytes, ky, kx, y, x
        cdef Py_ssize_t top = at.y * w.stride_y - w.top, left = at.x * w.stride_x - w.left
        cdef const uint8_t* image = at.image
        cdef uint8_t* run = line
        at.x += 1
        if at.x == w.out_width:
            at.x, at.y = 0, at.y + 1
            if at.y == w.out_height:
                at.y, at.image = 0, image + w.height * w.width * pitch
        if self.depth == self.channels and 0 <= top < w.height and 0 <= left < w.width:
            return image + (top * w.width + left) * pitch
        cdef bint has_whole_lines = pitch == length and w.dilation_x == 1 and 0 <= left <= w.width - w.kernel_width
        if has_whole_lines:
            length *= w.kernel_width
        for ky in range(w.kernel_height):
            for kx in range(1 if has_whole_lines else w.kernel_width):
                y, x = top + ky * w.dilation_y, left + kx * w.dilation_x
                if 0 <= y < w.height and 0 <= x < w.width:
                    memcpy(run, image + (y * w.width + x) * pitch, length)
                else:
                    memset(run, 0, length)
                run += length
        return line

    cdef void pack_row(self, const Block* b, Py_ssize_t row, const uint8_t* window, uint8_t* packed) noexcept nogil:
        """`row` is counted within the block. `packed` is the place of its first step."""
        pass

    cdef void take_sums(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        pass

    cdef inline void finish(self, const Block* b) noexcept nogil:
        cdef Py_ssize_t first = b.first_panel * SIDE, count = min(b.end_panel * SIDE, self.columns) - first
        cdef Py_ssize_t column = b.group * self.columns + first, pitch = self.out.pitch
        if self.epilogue.more:
            self.epilogue.finish(<float*>b.out + b.top * pitch + column, pitch, b.top, column, b.rows, count)

    cdef inline void multiply_as(self, const Block* b, Py_ssize_t panel, Operands operands) noexcept nogil:
        """The strips share the prefetching of the next panel."""
        cdef float room[SIDE * SIDE + 16]
        cdef float* square = aligned_square(room)
        cdef const uint8_t* strip = b.packed
        cdef Py_ssize_t row, panel_bytes = self.weights.shape[2]
        cdef Panel p
        p.weights = &self.weights[b.group, panel, 0]
        p.third_parts = &self.third_parts[b.group, panel, 0] if operands == THREE_PARTS else p.weights
        p.upcoming, p.upcoming_third_parts = p.weights + panel_bytes, p.third_parts + panel_bytes // 2
        p.pace = 64 * pieces(panel_bytes // 64, self.steps * pieces(b.rows, SIDE))
        for row from 0 <= row < b.rows by SIDE:
            if b.rows - row > HALF:
                multiply_square(strip, p, self.steps, square, operands, True)
            else:
                multiply_square(strip, p, self.steps, square, operands, False)
            self.take_sums(b, square, row, min(<Py_ssize_t>SIDE, b.rows - row), panel)
            strip += SIDE * self.row_bytes
            p.upcoming += p.pace * self.steps
            p.upcoming_third_parts += p.pace // 2 * self.steps

    cdef void compute(self, const Block* b) noexcept nogil:
        cdef Cursor at = self.cursor_at(b)
        cdef Py_ssize_t row, panel
        cdef uint8_t* packed
        for row in range(b.rows):
            packed = b.packed + row // SIDE * SIDE * self.row_bytes + row % SIDE * STEP_BYTES
            self.pack_row(b, row, self.next_window(&at, b.lines), packed)
        configure_tiles(STEP_BYTES)
        for panel in range(b.first_panel, b.end_panel):
            if b.operands == THREE_PARTS:
                self.multiply_as(b, panel, THREE_PARTS)
            elif b.operands == TWO_PARTS:
                self.multiply_as(b, panel, TWO_PARTS)
            elif b.operands == BFLOATS:
                self.multiply_as(b, panel, BFLOATS)
            else:
                self.multiply_as(b, panel, UNSIGNED_BYTES)
        release_tiles()
        self.finish(b)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Block b = self.block_at(task, worker)
        self.compute(&b)
        return 0


include "matrix_floats.pxi"
include "matrix_attention.pxi"
include "matrix_integers.pxi"
include "matrix_blocks.pxi"
