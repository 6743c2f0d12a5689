"""Float products and convolutions whose operands are rounded to float16 or bfloat16.

Tensors stay float32, but for the wide maps inside a bottleneck, which are pairs of float16: see half_pairs.h.

A task gathers and rounds the windows of a block of rows once, and then multiplies them by each panel of weights.
"""

from libc.stdint cimport uint16_t
from libc.string cimport memset

from armnn_py._ext.layout cimport Epilogue, PixelStep, Sliding, follow_window
from armnn_py._ext.step cimport address, floats
from simd cimport LANES, clamp, even_size, load_some, pieces, round_up, store, store_some, vfloat

cdef extern from "rounded.h" nogil:
    enum:
        ROUNDED_ROWS
        ROUNDED_PANEL
        HALF_SUM
        HAS_BFLOAT

    ctypedef struct HalfFactors:
        pass

    HalfFactors half_factors(const float* scales, const float* bias)
    vfloat clamp_halves(vfloat x, float low, float high)
    void narrow_totals(vfloat (*totals)[4], int rows, int vectors)
    void sum_in_halves(
        vfloat (*results)[4], const uint16_t* x, const uint16_t* w, const HalfFactors*, Py_ssize_t depth, int rows,
        int vectors,
    )
    float* opaque(const float*)
    void round_eight(uint16_t* out, const float* x, bint bfloat)
    void sum_rounded(
        vfloat (*totals)[4], const uint16_t* x, const uint16_t* w, const float* scales, const float* bias,
        Py_ssize_t depth, bint bfloat, int rows, int vectors,
    )

PANEL_WIDTH, HALF_SUM_LENGTH = ROUNDED_PANEL, HALF_SUM
ROUNDINGS = ("float16", "bfloat16") if HAS_BFLOAT else ("float16",)

cdef enum:
    BLOCK_ROWS = 64
    TASK_WORK = 1 << 18  # Multiply-adds below which a task is not worth another thread.
    TASKS_PER_THREAD = 6

ctypedef struct Panel:
    # out = clamp(x @ weights * scales + bias + residual), for `rows` rows and up to a panel of `columns`.
    const uint16_t* x
    const uint16_t* weights
    const float* scales
    const float* bias
    const float* residual  # May be NULL.
    float* out
    Py_ssize_t rows, depth, columns, residual_pitch, out_pitch
    bint clamps
    float low, high


cdef inline void store_tile(const Panel* p, vfloat (*totals)[4], int rows, int vectors, bint whole) noexcept nogil:
    """Unless the columns fill `whole` vectors, some vectors may have few of them, or none."""
    cdef Py_ssize_t left
    cdef float* line
    cdef int row, v
    if p.residual:
        for row in range(rows):
            line = opaque(p.residual + row * p.residual_pitch)
            for v in range(vectors):
                left = LANES if whole else p.columns - v * LANES
                if left > 0:
                    totals[row][v] += load_some(line + v * LANES, left)
    if p.clamps:
        for row in range(rows):
            for v in range(vectors):
                totals[row][v] = clamp(totals[row][v], p.low, p.high)
    for row in range(rows):
        line = opaque(p.out + row * p.out_pitch)
        for v in range(vectors):
            left = LANES if whole else p.columns - v * LANES
            if left > 0:
                store_some(line + v * LANES, totals[row][v], left)


cdef inline void multiply_tiles(Panel* p, bint bfloat, int rows, int vectors, bint whole) noexcept nogil:
    """As many whole tiles of a constant size as there are rows for. It moves `p` past them."""
    cdef vfloat totals[ROUNDED_ROWS][4]
    while p.rows >= rows:
        sum_rounded(totals, p.x, p.weights, p.scales, p.bias, p.depth, bfloat, rows, vectors)
        store_tile(p, totals, rows, vectors, whole)
        p.x, p.out, p.rows = p.x + rows * p.depth, p.out + rows * p.out_pitch, p.rows - rows
        if p.residual:
            p.residual += rows * p.residual_pitch


cdef inline void multiply_panel_as(Panel p, bint bfloat) noexcept nogil:
    if p.columns == 4 * LANES:
        multiply_tiles(&p, bfloat, ROUNDED_ROWS, 4, True)
    elif p.columns == 2 * LANES:
        multiply_tiles(&p, bfloat, ROUNDED_ROWS, 2, True)
    else:
        multiply_tiles(&p, bfloat, ROUNDED_ROWS, 4, False)
    multiply_tiles(&p, bfloat, 1, 4, False)


cdef inline void multiply_to_halves(Panel* p, bint is_shallow, int rows, int vectors) noexcept nogil:
    """As `multiply_tiles`, for columns that fill their vectors. There is no residual."""
    cdef vfloat results[ROUNDED_ROWS][4]
    cdef HalfFactors factors[2]
    cdef int row, v
    for v in range(vectors // 2):
        factors[v] = half_factors(p.scales + 2 * v * LANES, p.bias + 2 * v * LANES)
    while p.rows >= rows:
        if is_shallow:
            sum_in_halves(results, p.x, p.weights, factors, p.depth, rows, vectors)
        else:
            sum_rounded(results, p.x, p.weights, p.scales, p.bias, p.depth, False, rows, vectors)
            narrow_totals(results, rows, vectors)
        for row in range(rows):
            for v in range(vectors // 2):
                store(p.out + v * LANES, clamp_halves(results[row][v], p.low, p.high))
            p.out = opaque(p.out + p.out_pitch)
        p.x, p.rows = p.x + rows * p.depth, p.rows - rows


cdef inline void multiply_to_halves_as(Panel p, bint is_shallow) noexcept nogil:
    if p.columns == 4 * LANES:
        multiply_to_halves(&p, is_shallow, ROUNDED_ROWS, 4)
        multiply_to_halves(&p, is_shallow, 1, 4)
    else:
        multiply_to_halves(&p, is_shallow, ROUNDED_ROWS, 2)
        multiply_to_halves(&p, is_shallow, 1, 2)


cdef void multiply_panel_to_halves(const Panel* p) noexcept nogil:
    if p.depth <= HALF_SUM:
        multiply_to_halves_as(p[0], True)
    else:
        multiply_to_halves_as(p[0], False)


cdef void multiply_panel(const Panel* p, bint bfloat) noexcept nogil:
    if HAS_BFLOAT and bfloat:
        multiply_panel_as(p[0], True)
    else:
        multiply_panel_as(p[0], False)


cdef inline void round_run(uint16_t* out, const float* x, Py_ssize_t count, bint bfloat) noexcept nogil:
    """At least eight numbers. The last eight may overlap those before."""
    cdef Py_ssize_t i
    for i in range(0, count - 15, 16):
        round_eight(out + i, x + i, bfloat)
        round_eight(out + i + 8, x + i + 8, bfloat)
    if count & 8:
        round_eight(out + (count & -16), x + (count & -16), bfloat)
    if count & 7:
        round_eight(out + count - 8, x + count - 8, bfloat)


cdef class Product(PixelStep):
    """A convolution of `x`, which has `shape` and eight channels or more. A matrix is an image of one line.

    `panels` are [panel, depth * PANEL_WIDTH], as rounded.h lays them out, with the depth padded to a multiple of 8.
    `scales` and `bias` are [panel, column]. Only float16 weights have been divided by their scales.

    `takes_halves` is for a dense `x` and a window of one pixel. `gives_halves` is for an epilogue that only clamps,
    and scales and a bias that float16 holds. Either needs a multiple of 8 channels on its side.
    """

    cdef const uint16_t[:, ::1] panels
    cdef const float[:, ::1] scales, bias
    cdef Epilogue epilogue
    cdef Sliding window
    cdef bint bfloat, takes_halves, gives_halves
    cdef Py_ssize_t channels, columns, depth, rows, block_rows, column_blocks

    def __init__(
        self, *, x, shape, window, str rounding, panels, scales, bias, out, Epilogue epilogue not None, workspace,
        bint takes_halves=False, bint gives_halves=False,
    ):
        self.attach(&self.x, x)
        self.attach(&self.out, out)
        follow_window(self, &self.window, shape, window)
        self.panels, self.scales, self.bias, self.epilogue = panels, scales, bias, epilogue
        self.takes_halves, self.gives_halves = takes_halves, gives_halves
        self.channels = shape[len(shape) - 1] * (1 + takes_halves)
        self.columns = out.shape[len(out.shape) - 1] * (1 + gives_halves)
        self.depth = round_up(self.window.kernel_height * self.window.kernel_width * self.channels, 8)
        self.bfloat = ROUNDINGS.index(rounding)
        if self.channels < 8 or self.panels.shape[1] != self.depth * ROUNDED_PANEL:
            raise ValueError("the weights do not fit the window")
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t panels = self.panels.shape[0]
        self.rows = self.window.batch * self.window.out_height * self.window.out_width
        cdef Py_ssize_t work = max(self.rows, 8) * self.depth * self.columns
        cdef Py_ssize_t wanted = 1 if self.threads == 1 else min(self.threads * TASKS_PER_THREAD, work // TASK_WORK)
        self.block_rows = even_size(max(1, pieces(self.rows, ROUNDED_ROWS)), BLOCK_ROWS // ROUNDED_ROWS) * ROUNDED_ROWS
        cdef Py_ssize_t row_blocks = pieces(self.rows, self.block_rows)
        # Each block of columns rounds the rows again, so it has four panels at least.
        self.column_blocks = max(1, min(wanted // max(row_blocks, 1), panels // 4))
        self.tasks = row_blocks * self.column_blocks
        return self.threads * self.block_rows * self.depth * 2

    cdef inline void gather_as(
        self, const float* source, Py_ssize_t top, Py_ssize_t rows, uint16_t* out, bint bfloat
    ) noexcept nogil:
        cdef Sliding w = self.window
        cdef Py_ssize_t row, ky, kx, y, x, pitch = self.x.pitch, channels = self.channels, depth = self.depth
        cdef Py_ssize_t across = top % w.out_width, down = top // w.out_width % w.out_height
        cdef const float* image = source + top // (w.out_width * w.out_height) * w.height * w.width * pitch
        cdef uint16_t* run
        cdef bint is_pointwise = w.kernel_height == w.kernel_width == w.stride_y == w.stride_x == 1
        if is_pointwise and depth == channels and w.top == w.left == w.bottom == w.right == 0:
            for row in range(rows):
                round_run(out + row * depth, source + (top + row) * pitch, channels, bfloat)
            return
        for row in range(rows):
            run = out + row * depth
            memset(run + depth - 8, 0, 16)
            for ky in range(w.kernel_height):
                y = down * w.stride_y - w.top + ky * w.dilation_y
                for kx in range(w.kernel_width):
                    x = across * w.stride_x - w.left + kx * w.dilation_x
                    if 0 <= y < w.height and 0 <= x < w.width:
                        round_run(run, image + (y * w.width + x) * pitch, channels, bfloat)
                    else:
                        memset(run, 0, 2 * channels)
                    run += channels
            across += 1
            if across == w.out_width:
                across, down = 0, down + 1
                if down == w.out_height:
                    down, image = 0, image + w.height * w.width * pitch

    cdef void gather(self, const float* x, Py_ssize_t top, Py_ssize_t rows, uint16_t* out) noexcept nogil:
        """Each row's window as one run of rounded numbers."""
        if HAS_BFLOAT and self.bfloat:
            self.gather_as(x, top, rows, out, True)
        else:
            self.gather_as(x, top, rows, out, False)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t top = task // self.column_blocks * self.block_rows, part = task % self.column_blocks
        cdef Py_ssize_t panels = self.panels.shape[0]
        self.compute(
            floats(self.x), floats(self.out), top, min(self.block_rows, self.rows - top),
            part * panels // self.column_blocks, (part + 1) * panels // self.column_blocks, worker,
        )
        return 0

    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
        while first < end:
            self.compute(x, out, first, min(self.block_rows, end - first), 0, self.panels.shape[0], worker)
            first += self.block_rows

    cdef void compute(
        self, const float* x, float* out, Py_ssize_t top, Py_ssize_t rows, Py_ssize_t first, Py_ssize_t end, int worker
    ) noexcept nogil:
        """Some rows by the panels from `first` to `end`."""
        cdef Py_ssize_t panel, column
        cdef uint16_t* rounded = <uint16_t*>address(self.scratch) + worker * self.block_rows * self.depth
        out += top * self.out.pitch
        cdef Panel p
        p.x, p.rows, p.depth, p.residual = rounded, rows, self.depth, NULL
        p.out_pitch, p.residual_pitch = self.out.pitch, self.epilogue.residual.pitch
        p.clamps, p.low, p.high = self.epilogue.clamps, self.epilogue.low, self.epilogue.high
        if self.takes_halves:
            p.x = <const uint16_t*>x + top * self.depth
        else:
            self.gather(x, top, p.rows, rounded)
        for panel in range(first, end):
            column = panel * ROUNDED_PANEL
            p.weights, p.scales, p.bias = &self.panels[panel, 0], &self.scales[panel, 0], &self.bias[panel, 0]
            p.out, p.columns = out + column, min(<Py_ssize_t>ROUNDED_PANEL, self.columns - column)
            if self.epilogue.residual.base:
                p.residual = floats(self.epilogue.residual) + top * p.residual_pitch + column
            if self.gives_halves:
                p.out = out + column // 2
                multiply_panel_to_halves(&p)
            else:
                multiply_panel(&p, self.bfloat)
        if self.epilogue.more:
            column = first * ROUNDED_PANEL
            self.epilogue.finish(
                out + column, p.out_pitch, top, column, p.rows, min(end * ROUNDED_PANEL, self.columns) - column
            )
