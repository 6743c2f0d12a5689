"""Matrix products, and convolution as a product whose rows are read where they lie in the image."""

cimport cython

from armnn_py._ext.layout cimport Axes, Epilogue, PixelStep, Sliding, count_of, find_offsets, follow_axes, follow_window
from armnn_py._ext.step cimport Operand, Step, address, floats
from simd cimport bit_field, even_size, lane_sum, round_up, share
from subnormals cimport FloatMode, flush_subnormals, restore_mode

import numpy as np

include "tile.pxi"
include "volumes.pxi"

PANEL_WIDTH = PANEL

cdef enum:
    # Floats. A task's rows, one group of panels and the next group fit the L2 cache together.
    GROUP_FLOATS = 24 * 1024
    BLOCK_FLOATS = 48 * 1024
    FINISH_FLOATS = 1024  # Results that gather before the epilogue is called on them.
    TASK_WORK = 1 << 17  # Multiply-adds below which a task is not worth another thread.
    TASKS_PER_THREAD = 8

cdef enum:
    IN_A, IN_PANELS, FIRST_ROW, FIRST_COLUMN, BATCH_OFFSETS

ctypedef struct Block:
    # Some rows and columns of one batch.
    Py_ssize_t batch, top, bottom, column, end


cdef class Product(PixelStep):
    """out = epilogue(a @ weights + bias), once or for each of several `batches` (see `cpu_acc.products.Batches`)."""

    cdef Operand panels, bias
    cdef Epilogue epilogue
    cdef Axes batches
    cdef Py_ssize_t rows, depth, columns, runs
    cdef Py_ssize_t group, block_rows, block_columns, row_blocks, column_blocks
    cdef bint by_rows

    def __init__(self, *, a, panels, bias, out, epilogue, rows, depth, columns, workspace, batches=None):
        self.take_operands(a, panels, bias, out, epilogue, batches)
        self.take_sizes(rows, depth, columns)
        self.prepare(workspace)

    cdef take_operands(self, a, panels, bias, out, Epilogue epilogue, batches):
        self.attach(&self.x, a)
        self.attach(&self.panels, panels)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        self.epilogue, self.runs = <Epilogue?>epilogue, 1
        if batches is None:
            follow_axes(self, &self.batches, (), [()] * BATCH_OFFSETS)
        else:
            follow_axes(self, &self.batches, batches.shape, [batches.a, batches.panels, batches.rows, batches.columns])

    cdef take_sizes(self, rows, depth, columns):
        self.follow(&self.rows, rows)
        self.follow(&self.depth, depth)
        self.follow(&self.columns, columns)

    cdef Py_ssize_t resize(self) noexcept nogil:
        """Threads divide whichever of rows and weights is larger, so that each reads less of it."""
        cdef Py_ssize_t unit = 4 * PANEL if self.rows == 1 else PANEL  # A single row takes several panels at once.
        cdef Py_ssize_t depth = max(self.depth, 1), units = pieces(self.columns, unit), count = count_of(&self.batches)
        cdef Py_ssize_t tiles = pieces(self.rows, TILE_ROWS), work = max(self.rows, 8) * depth * units * unit
        cdef Py_ssize_t wanted = 1 if self.threads == 1 else pieces(self.threads * TASKS_PER_THREAD, count)
        cdef Py_ssize_t down = pieces(tiles, max(BLOCK_FLOATS // (depth * TILE_ROWS), 8)), across
        wanted = max(1, min(wanted, work // TASK_WORK))
        self.by_rows = self.rows > self.columns
        if self.by_rows:
            down = max(down, min(wanted, tiles // 8))
            across = min(units, pieces(wanted, down))
        else:
            across = min(units, wanted)
            down = max(min(down, pieces(tiles, 48)), min(tiles // 2, wanted // across))
        units = pieces(units, across)
        self.block_rows, self.block_columns = pieces(tiles, down) * TILE_ROWS, units * unit
        self.group = even_size(units, max(1, GROUP_FLOATS // (depth * unit))) * unit
        self.row_blocks = pieces(self.rows, self.block_rows)
        self.column_blocks = pieces(self.columns, self.block_columns)
        self.tasks = count * self.row_blocks * self.column_blocks
        return 0

    cdef void take_panels(self, Tiles* t, const float* panels, Py_ssize_t column, int worker) noexcept nogil:
        """Point `t` at the group of panels from `column` on, and at the weights that come next."""
        t.panels = panels + column * self.depth
        t.upcoming = <const char*>(panels + (column + t.columns) % self.columns * self.depth)

    cdef void multiply(self, Tiles* t, const float* a, Py_ssize_t row, Py_ssize_t rows, int worker) noexcept nogil:
        multiply_matrix(t, a + row * self.x.pitch, self.x.pitch, rows)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t per_batch = self.row_blocks * self.column_blocks, index = task % per_batch
        cdef Py_ssize_t down = index // self.column_blocks if self.by_rows else index % self.row_blocks
        cdef Py_ssize_t across = index % self.column_blocks if self.by_rows else index // self.row_blocks
        cdef Block block = Block(
            batch=task // per_batch,
            top=down * self.block_rows, bottom=min((down + 1) * self.block_rows, self.rows),
            column=across * self.block_columns, end=min((across + 1) * self.block_columns, self.columns),
        )
        self.compute(floats(self.x), floats(self.out), block, worker)
        return 0

    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
        cdef Py_ssize_t rows = round_up(even_size(end - first, self.block_rows), TILE_ROWS), batch
        while first < end:
            for batch in range(count_of(&self.batches)):
                self.compute(x, out, Block(batch, first, min(first + rows, end), 0, self.columns), worker)
            first += rows

    cdef void compute(self, const float* a, float* out, Block part, int worker) noexcept nogil:
        cdef Py_ssize_t top = part.top, bottom = part.bottom, column = part.column, end = part.end
        cdef Py_ssize_t batch[BATCH_OFFSETS]
        find_offsets(&self.batches, part.batch, batch)
        cdef Py_ssize_t row, rows, out_row = batch[FIRST_ROW] + top, out_column
        cdef const float* panels = floats(self.panels) + batch[IN_PANELS]
        cdef float* block
        cdef FloatMode mode
        cdef Tiles t = plain_tiles(panels, self.depth, 0)
        t.runs, t.depth = self.runs, self.depth // self.runs
        t.out_pitch, t.residual_pitch = self.out.pitch, self.epilogue.residual.pitch
        t.clamps, t.low, t.high = self.epilogue.clamps, self.epilogue.low, self.epilogue.high
        cdef Py_ssize_t pace = pace_for(bottom - top) if self.columns > self.group and self.rows > 3 else 0
        while column < end:
            out_column, t.columns = batch[FIRST_COLUMN] + column, min(self.group, end - column)
            t.pace = pace
            self.take_panels(&t, panels, column, worker)
            t.out = out + out_row * t.out_pitch + out_column
            if self.bias.base:
                t.bias = floats(self.bias) + out_column
            if self.epilogue.residual.base:
                t.residual = floats(self.epilogue.residual) + out_row * t.residual_pitch + out_column
            row = top
            while row < bottom:
                block, rows = t.out, bottom - row
                if self.epilogue.more and rows >= 2 * round_up(pieces(FINISH_FLOATS, t.columns), TILE_ROWS):
                    rows = round_up(pieces(FINISH_FLOATS, t.columns), TILE_ROWS)
                mode = flush_subnormals()
                self.multiply(&t, a + batch[IN_A], row, rows, worker)
                restore_mode(mode)
                if self.epilogue.more:
                    self.epilogue.finish(block, t.out_pitch, batch[FIRST_ROW] + row, out_column, rows, t.columns)
                row += rows
            column += t.columns


include "block_product.pxi"
include "narrow_product.pxi"


ctypedef struct Cursor:
    # An output pixel, and the image that it reads.
    const float* image
    Py_ssize_t x, y


@cython.final
cdef class Convolution(Product):
    """Each output pixel is a row, made of one run of channels per tap. Each group is a batch, unless a
    group is at most a panel wide: then all groups of a tile of rows are done together, and share its addresses.

    With few channels a whole kernel row is one run instead, and is copied only where it crosses the image's side.
    A 3-D window has the runs of each of its planes in turn.
    """

    cdef Sliding window
    cdef Planes planes
    cdef const float[::1] zeros
    cdef Py_ssize_t[::1] offsets  # Of each run of one plane from its window's corner.
    cdef Py_ssize_t channels, groups, taps_per_run, plane_runs, scratch_bytes

    def __init__(self, *, x, panels, bias, out, epilogue, window, int groups, batches, workspace):
        """`batches` has one for each group."""
        cdef Sliding* w = &self.window
        follow_volume(self, &self.planes, w, x.shape, window)
        cdef Py_ssize_t width = window.kernel[len(window.kernel) - 1], taps = np.prod([*map(int, window.kernel)])
        cdef Py_ssize_t columns = out.shape[len(out.shape) - 1] // groups
        self.channels = x.shape[len(x.shape) - 1] // groups
        self.zeros, self.offsets = np.zeros(width * self.channels * groups + 1, np.float32), np.zeros(taps, np.intp)
        self.groups = groups if columns <= PANEL else 1
        self.depth, self.columns = taps * self.channels, columns * self.groups
        self.take_operands(x, panels, bias, out, epilogue, batches if self.groups == 1 else None)
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t run, tap, down, across
        self.rows = w.batch * w.out_height * w.out_width
        Product.resize(self)
        if self.groups > 1:
            self.block_rows = share(pieces(self.rows, TILE_ROWS), self.depth * self.columns, TASK_WORK // 4) * TILE_ROWS
            self.tasks = self.row_blocks = pieces(self.rows, self.block_rows)
            self.group, self.block_columns, self.column_blocks = self.columns, self.columns, 1
        self.taps_per_run = w.kernel_width if w.dilation_x == 1 and self.x.pitch == self.channels < 32 else 1
        self.runs = self.offsets.shape[0] // self.taps_per_run
        self.plane_runs = self.runs // self.planes.kernel
        for run in range(self.plane_runs):
            tap = run * self.taps_per_run
            down, across = tap // w.kernel_width * w.dilation_y, tap % w.kernel_width * w.dilation_x
            self.offsets[run] = (down * w.width + across) * self.x.pitch
        cdef Py_ssize_t copy_bytes = self.depth * 4 if self.taps_per_run > 1 else 0
        self.scratch_bytes = round_up(TILE_ROWS * (self.runs * sizeof(float*) + copy_bytes), 128)
        return self.threads * self.scratch_bytes

    cdef void multiply(self, Tiles* t, const float* a, Py_ssize_t row, Py_ssize_t rows, int worker) noexcept nogil:
        cdef Sliding w = self.window
        cdef Py_ssize_t count, pixels = w.out_width * w.out_height
        cdef const float** starts = <const float**>(address(self.scratch) + worker * self.scratch_bytes)
        cdef float* copies = <float*>(starts + self.runs * TILE_ROWS)
        cdef Cursor at = Cursor(a, row % w.out_width, row // w.out_width % w.out_height)
        cdef bint is_flat = self.planes.kernel == self.planes.count == self.planes.out_count == 1
        is_flat = is_flat and self.planes.before == 0
        at.image += row // pixels * w.height * w.width * self.x.pitch if is_flat else 0
        t.rows = starts
        while rows > 0:
            if is_flat:
                count = next_rows(rows)
                self.locate_tile(&w, &at, count, starts, copies)
            else:
                count = next_rows(min(rows, pixels - at.y * w.out_width - at.x))
                self.locate_in_planes(a, row // pixels, &at, count, starts, copies)
            if self.groups == 1:
                multiply_rows(t, count)
            else:
                self.multiply_groups(t, count)
            row, rows = row + count, rows - count

    cdef void multiply_groups(self, Tiles* t, Py_ssize_t rows) noexcept nogil:
        cdef Tiles one
        cdef Py_ssize_t group, columns = self.columns // self.groups
        for group in range(self.groups):
            one = t[0]
            one.skip, one.columns = group * self.channels, columns
            one.panels += group * t.panel_stride
            one.out += group * columns
            if t.bias:
                one.bias += group * columns
            if t.residual:
                one.residual += group * columns
            multiply_rows(&one, rows)
        t.out += rows * t.out_pitch
        if t.residual:
            t.residual += rows * t.residual_pitch

    cdef inline void locate_tile(
        self, const Sliding* w, Cursor* at, Py_ssize_t count, const float** starts, float* copies
    ) noexcept nogil:
        """Note where the runs of the next `count` pixels lie in one plane, and move `at` past those pixels."""
        cdef Py_ssize_t index, run, pitch = self.x.pitch, runs = self.plane_runs, step = w.stride_x * pitch
        cdef Py_ssize_t top = at.y * w.stride_y - w.top, left = at.x * w.stride_x - w.left
        cdef Py_ssize_t lowest = w.height - (w.kernel_height - 1) * w.dilation_y
        cdef Py_ssize_t rightmost = w.width - (w.kernel_width - 1) * w.dilation_x
        cdef const Py_ssize_t* offsets = &self.offsets[0]
        cdef const float* corner
        if at.x + count < w.out_width and 0 <= top < lowest and 0 <= left < rightmost - (count - 1) * w.stride_x:
            for run in range(runs):
                corner = at.image + (top * w.width + left) * pitch + offsets[run]
                for index in range(TILE_ROWS):
                    starts[run * TILE_ROWS + index] = corner + index * step
            at.x += count
            return
        for index in range(count):
            top, left = at.y * w.stride_y - w.top, at.x * w.stride_x - w.left
            if 0 <= top < lowest and 0 <= left < rightmost:
                for run in range(runs):
                    starts[run * TILE_ROWS + index] = at.image + (top * w.width + left) * pitch + offsets[run]
            else:
                self.locate(at.image, top, left, starts + index, copies + index * self.depth)
            at.x += 1
            if at.x == w.out_width:
                at.x, at.y = 0, at.y + 1
                if at.y == w.out_height:
                    at.y, at.image = 0, at.image + w.height * w.width * pitch

    cdef void locate_in_planes(
        self, const float* a, Py_ssize_t plane, Cursor* at, Py_ssize_t count, const float** starts, float* copies
    ) noexcept nogil:
        """The same in every plane of a 3-D window, for pixels that are all in this plane of the output."""
        cdef Sliding w = self.window
        cdef Planes p = self.planes
        cdef Py_ssize_t tap, z, i, plane_floats = w.height * w.width * self.x.pitch
        cdef Py_ssize_t volume = plane // p.out_count * p.count, front = plane % p.out_count * p.stride - p.before
        cdef Cursor moving
        for tap in range(p.kernel):
            z = front + tap * p.dilation
            if 0 <= z < p.count:
                moving = Cursor(a + (volume + z) * plane_floats, at.x, at.y)
                self.locate_tile(&w, &moving, count, starts, copies)
            else:
                for i in range(self.plane_runs * TILE_ROWS):
                    starts[i] = &self.zeros[0]
            starts += self.plane_runs * TILE_ROWS
            copies += w.kernel_height * w.kernel_width * self.channels
        at.x += count
        while at.x >= w.out_width:
            at.x, at.y = at.x - w.out_width, 0 if at.y + 1 == w.out_height else at.y + 1

    cdef void locate(
        self, const float* image, Py_ssize_t top, Py_ssize_t left, const float** starts, float* copy
    ) noexcept nogil:
        """Note where each run lies, for a window with this corner that crosses the image's edge."""
        cdef Sliding w = self.window
        cdef Py_ssize_t ky, kx, y, x, pitch = self.x.pitch, taps = self.taps_per_run, first, end
        for ky in range(w.kernel_height):
            y = top + ky * w.dilation_y
            for kx from 0 <= kx < w.kernel_width by taps:
                x = left + kx * w.dilation_x
                first, end = max(0, -x), min(taps, w.width - x)
                if not 0 <= y < w.height or first >= end:
                    starts[0] = &self.zeros[0]
                elif end - first == taps:
                    starts[0] = image + (y * w.width + x) * pitch
                else:
                    memset(copy, 0, taps * pitch * 4)
                    memcpy(copy + first * pitch, image + (y * w.width + x + first) * pitch, (end - first) * pitch * 4)
                    starts[0] = copy
                    copy += taps * pitch
                starts += TILE_ROWS


cdef class Pack(Step):
    """Packs `count` matrices that are only known at run time. Strides are (matrix, row, column), in floats."""

    cdef Operand source, panels
    cdef Py_ssize_t count, depth, columns, per_matrix, block
    cdef Py_ssize_t strides[3]

    def __init__(self, *, source, panels, count, depth, columns, strides):
        cdef int axis
        self.attach(&self.source, source)
        self.attach(&self.panels, panels)
        self.follow(&self.count, count)
        self.follow(&self.depth, depth)
        self.follow(&self.columns, columns)
        for axis in range(3):
            self.follow(&self.strides[axis], strides[axis])
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.block = share(pieces(self.columns, PANEL), self.depth * PANEL, 16384) * PANEL
        self.per_matrix = pieces(self.columns, self.block)
        self.tasks = self.count * self.per_matrix
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t matrix = task // self.per_matrix, column = task % self.per_matrix * self.block
        pack_panels(
            floats(self.source) + matrix * self.strides[0] + column * self.strides[2], self.strides[1], self.strides[2],
            self.depth, min(self.block, self.columns - column), 1,
            floats(self.panels) + (matrix * round_up(self.columns, PANEL) + column) * self.depth,
        )
        return 0


cdef class Overlap(Step):
    """The second half of a transposed convolution: adds what each input pixel gives each tap to its output pixel.

    `parts` is [input pixels, groups, taps, channels of a group]. A task is one row of the output.
    """

    cdef Operand parts, bias, out
    cdef Epilogue epilogue
    cdef Sliding window
    cdef Planes planes
    cdef Py_ssize_t groups, channels

    def __init__(self, *, parts, bias, out, Epilogue epilogue not None, tuple shape, window, Py_ssize_t groups):
        self.attach(&self.parts, parts)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        follow_volume(self, &self.planes, &self.window, shape, window)
        self.epilogue, self.groups, self.channels = epilogue, groups, out.shape[len(shape) - 1] // groups
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = self.window.batch * self.window.out_height
        return 0

    cdef void add_line(self, float* out, Py_ssize_t line, Py_ssize_t first_tap) noexcept nogil:
        """What one line of the input gives through one row of the kernel."""
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t kx, group, reach, first, end, width = self.groups * self.channels, pitch = self.out.pitch
        cdef Py_ssize_t taps = self.planes.kernel * w.kernel_height * w.kernel_width
        cdef const float* parts
        for kx in range(w.kernel_width):
            reach = kx * w.dilation_x - w.left
            first = pieces(max(0, -reach), w.stride_x)
            end = min(w.width, pieces(max(0, w.out_width - reach), w.stride_x))
            parts = floats(self.parts) + (line * w.width + first) * taps * width
            for group in range(self.groups):
                add_rows(
                    out + (first * w.stride_x + reach) * pitch + group * self.channels, w.stride_x * pitch,
                    parts + (group * taps + first_tap + kx) * self.channels, taps * width, end - first, self.channels,
                )

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef const Planes* p = &self.planes
        cdef Py_ssize_t x, y, z, c, ky, kz, line, width = self.groups * self.channels, pitch = self.out.pitch
        cdef Py_ssize_t plane = task // w.out_height
        cdef float* out = floats(self.out) + task * w.out_width * pitch
        cdef const float* bias = floats(self.bias)
        for x in range(w.out_width):
            for c from 0 <= c < width by LANES:
                store_some(out + x * pitch + c, load_some(bias + c, width - c) if bias else splat(0), width - c)
        for kz in range(p.kernel):
            z = source_of(plane % p.out_count + p.before - kz * p.dilation, p.stride, p.count)
            for ky in range(w.kernel_height if z >= 0 else 0):
                y = source_of(task % w.out_height + w.top - ky * w.dilation_y, w.stride_y, w.height)
                if y >= 0:
                    line = (plane // p.out_count * p.count + z) * w.height + y
                    self.add_line(out, line, (kz * w.kernel_height + ky) * w.kernel_width)
        if self.epilogue.more:
            self.epilogue.finish(out, pitch, task * w.out_width, 0, w.out_width, width)
        return 0


cdef inline Py_ssize_t source_of(Py_ssize_t place, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    """Which of `count` inputs that lie `stride` apart is at this place, or -1."""
    return -1 if place < 0 or place % stride or place // stride >= count else place // stride


cdef inline void add_rows(
    float* out, Py_ssize_t out_pitch, const float* x, Py_ssize_t pitch, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t c
    for _ in range(rows):
        if columns == 1:
            out[0] += x[0]
        else:
            for c from 0 <= c < columns by LANES:
                store_some(out + c, load_some(out + c, columns - c) + load_some(x + c, columns - c), columns - c)
        out += out_pitch
        x += pitch
