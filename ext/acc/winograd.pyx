"""3x3 convolution at stride 1 by Winograd's F(4,3) or F(2,3), which take 4 and 2.25 times fewer multiplications.

F(4,3) uses the points 0, ±1/√2, ±√2 and infinity. Its error is about 2e-6 of the largest output.
A task transforms a block of tiles into scratch. Then, for each panel of output channels, it does one small
matrix product per position in the tile, and transforms the results back.

F(4,3) mixes a whole tile of inputs into each output, and relies on those outside its window to cancel. Beside a NaN,
an infinity or a far larger value they do not, so such outputs are found and summed directly. F(2,3) reads no input
outside an output's window, but would still turn an infinity into NaN.
"""

from libc.math cimport INFINITY

from armnn_py._ext.layout cimport Epilogue, Sliding, follow_window
from armnn_py._ext.step cimport Operand, Step, floats
from simd cimport lane_sum, round_up
from subnormals cimport FloatMode, flush_subnormals, restore_mode

include "tile.pxi"

POINTS = {2: (0, 1, -1), 4: (0, 0.5**0.5, -(0.5**0.5), 2**0.5, -(2**0.5))}

cdef enum:
    BLOCK_FLOATS = 56 * 1024  # Of transformed input, which should stay in the L2 cache.
    LEAST_TILES = 18  # In a block. Fewer would not pay for reading the weights.
    MOST_TILES = 48
    FETCH_AHEAD = 8192  # Bytes.
    # The most energy (weighted sum of squares) that a tile may have for each unit in an output's window.
    # Up to there, the tile's rounding stays within about 1e-4 of the size that the window gives the output.
    ENERGY_RATIO = 1 << 13


cdef inline void transform_input(const vfloat* d, vfloat* v, int size) noexcept nogil:
    """One row or column of a tile."""
    cdef vfloat even, odd
    if size == 2:
        v[0], v[1] = d[2] - d[0], d[2] + d[1]
        v[2], v[3] = d[2] - d[1], d[3] - d[1]
        return
    v[0] = d[0] - splat(2.5) * d[2] + d[4]
    even, odd = d[4] - splat(2) * d[2], d[3] - splat(2) * d[1]
    v[1], v[2] = even + splat(0.707106781) * odd, even - splat(0.707106781) * odd
    even, odd = d[4] - splat(0.5) * d[2], d[3] - splat(0.5) * d[1]
    v[3], v[4] = even + splat(1.41421356) * odd, even - splat(1.41421356) * odd
    v[5] = d[1] - splat(2.5) * d[3] + d[5]


cdef inline void transform_output(const vfloat* m, vfloat* y, int size) noexcept nogil:
    cdef vfloat near_sum = m[1] + m[2], near_difference = m[1] - m[2], far_sum, far_difference
    if size == 2:
        y[0], y[1] = m[0] + near_sum, near_difference + m[3]
        return
    far_sum, far_difference = m[3] + m[4], m[3] - m[4]
    y[0] = m[0] + near_sum + far_sum
    y[1] = splat(0.707106781) * near_difference + splat(1.41421356) * far_difference
    y[2] = splat(0.5) * near_sum + splat(2) * far_sum
    y[3] = splat(0.353553391) * near_difference + splat(2.82842712) * far_difference + m[5]


cdef inline void spread_lanes(
    const float** pixels, Py_ssize_t channel, Py_ssize_t count, float* v, Py_ssize_t stride, int size
) noexcept nogil:
    """Transform one vector of channels of a tile, into positions that lie `stride` apart."""
    cdef vfloat line[6]
    cdef vfloat done[6]
    cdef vfloat half[6][6]
    cdef int i, j, side = size + 2
    for j in range(side):
        for i in range(side):
            line[i] = load_some(pixels[i * side + j] + channel, count)
        transform_input(line, done, size)
        for i in range(side):
            half[i][j] = done[i]
    for i in range(side):
        transform_input(half[i], done, size)
        for j in range(side):
            store(v, done[j])
            v += stride


cdef inline void restore_taps(const vfloat* u, vfloat* taps, int size) noexcept nogil:
    """A row or column of the kernel, from its transform at the first three points and at infinity."""
    taps[0] = u[0] if size == 4 else -u[0]
    taps[1] = (u[1] - u[2]) * splat(-1.06066017 if size == 4 else 1)
    taps[2] = u[3]


cdef inline void restore_kernel(const float* weights, Py_ssize_t stride, vfloat* taps, int size) noexcept nogil:
    """The 9 taps from one input channel to a vector of outputs, whose positions lie `stride` apart."""
    cdef vfloat line[4]
    cdef vfloat done[3]
    cdef vfloat half[3][4]
    cdef int i, j, last = size + 1
    for j in range(4):
        for i in range(4):
            line[i] = load(weights + ((last if i == 3 else i) * (size + 2) + (last if j == 3 else j)) * stride)
        restore_taps(line, done, size)
        for i in range(3):
            half[i][j] = done[i]
    for i in range(3):
        restore_taps(half[i], taps + 3 * i, size)


ctypedef struct Place:
    Py_ssize_t image, y, x, group  # Of a tile's first output.

ctypedef struct Spoilt:
    # The outputs of a tile that the transform would get wrong. Bit `row * size + column` stands for each.
    int outputs
    int blank  # Those of them whose windows hold only zeros.


cdef class Winograd(Step):
    """`weights` is [group][panel][position][input channel][PANEL], made with POINTS[size].

    `gains` has the sum of each input channel's squared weights, in any unit. `channels` and `columns` are one group's.
    """

    cdef Operand x, bias, out
    cdef const float[::1] weights, gains, zeros
    cdef Epilogue epilogue
    cdef Sliding window
    cdef int size
    cdef Py_ssize_t groups, group_floats, channels, padded_channels, columns, tiles, tiles_across, tiles_down
    cdef Py_ssize_t block_tiles, block_columns, column_blocks, spread_stride, product_stride

    def __init__(
        self, *, x, const float[::1] weights, const float[::1] gains, bias, out, Epilogue epilogue not None, window,
        int size, const float[::1] zeros, workspace, int groups=1,
    ):
        self.attach(&self.x, x)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        follow_window(self, &self.window, x.shape, window)
        self.weights, self.gains, self.zeros, self.epilogue, self.size = weights, gains, zeros, epilogue, size
        self.groups, self.channels, self.columns = groups, x.shape[3] // groups, out.shape[3] // groups
        cdef Py_ssize_t positions = (size + 2) * (size + 2), panels = pieces(self.columns, PANEL)
        self.group_floats = panels * positions * self.channels * PANEL
        if weights.shape[0] != groups * self.group_floats:
            raise ValueError("the weights do not fit the layer")
        if gains.shape[0] < groups * self.channels or zeros.shape[0] < self.channels:
            raise ValueError("the gains or zeros are fewer than the channels")
        self.padded_channels = round_up(self.channels, LANES)
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t size = self.size, positions = (size + 2) * (size + 2)
        self.tiles_across, self.tiles_down = pieces(self.window.out_width, size), pieces(self.window.out_height, size)
        self.tiles = self.window.batch * self.tiles_across * self.tiles_down
        self.cut(positions, pieces(self.columns, PANEL), pieces(self.threads, self.groups))
        # An odd number of cache lines, so that the positions fall into different sets.
        self.spread_stride = round_up(self.block_tiles * self.padded_channels, 32) + 16
        self.product_stride = round_up(self.block_tiles * PANEL, 32) + 16
        return self.threads * positions * (self.spread_stride + self.product_stride) * 4

    cdef void cut(self, Py_ssize_t positions, Py_ssize_t panels, int threads) noexcept nogil:
        """Threads share out the tiles if there are enough. If not, each transforms them all for its own panels."""
        cdef Py_ssize_t fitting = BLOCK_FLOATS // (positions * self.padded_channels)
        cdef Py_ssize_t most = min(<Py_ssize_t>MOST_TILES, max(fitting, LEAST_TILES + TILE_ROWS))
        cdef Py_ssize_t blocks = pieces(self.tiles, most // TILE_ROWS * TILE_ROWS), across = 1
        blocks = max(1, min(blocks, self.tiles // LEAST_TILES))
        if blocks < 4 * threads and blocks % threads:
            if self.tiles < LEAST_TILES * round_up(blocks, threads):
                across = min(panels, max(threads // blocks, 2))
            blocks = min(round_up(blocks, pieces(threads, across)), pieces(self.tiles, TILE_ROWS))
        self.block_tiles = round_up(pieces(self.tiles, blocks), TILE_ROWS if blocks > 4 * threads else 1)
        self.block_tiles = min(self.block_tiles, <Py_ssize_t>MOST_TILES)
        self.block_columns = pieces(panels, across) * PANEL
        self.column_blocks = pieces(self.columns, self.block_columns)
        self.tasks = pieces(self.tiles, self.block_tiles) * self.groups * self.column_blocks

    cdef inline Place place(self, Py_ssize_t tile, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t row = tile // self.tiles_across
        return Place(
            image=row // self.tiles_down, y=row % self.tiles_down * self.size, x=tile % self.tiles_across * self.size,
            group=group,
        )

    cdef inline void locate(self, Place at, const float** pixels, int size) noexcept nogil:
        """Note where each input pixel of a tile lies."""
        cdef const Sliding* w = &self.window
        cdef const float* image = floats(self.x) + at.image * w.height * w.width * self.x.pitch
        cdef Py_ssize_t y, x
        cdef int i, j
        image += at.group * self.channels
        for i in range(size + 2):
            for j in range(size + 2):
                y, x = at.y + i - w.top, at.x + j - w.left
                if <size_t>y < <size_t>w.height and <size_t>x < <size_t>w.width:
                    pixels[i * (size + 2) + j] = image + (y * w.width + x) * self.x.pitch
                else:
                    pixels[i * (size + 2) + j] = &self.zeros[0]

    cdef inline Spoilt spread(self, Place at, float* v, int size) noexcept nogil:
        cdef const float* pixels[36]
        cdef Py_ssize_t channel = 0, ahead = 2 * size * self.x.pitch
        cdef int i, j
        self.locate(at, pixels, size)
        while channel + LANES <= self.channels:
            if channel % 16 == 0:  # What the tile after next adds, since a large image comes from main memory.
                for i in range(size + 2):
                    for j in range(2, size + 2):
                        prefetch(pixels[i * (size + 2) + j] + ahead + channel)
            spread_lanes(pixels, channel, LANES, v + channel, self.spread_stride, size)
            channel += LANES
        if channel < self.channels:
            spread_lanes(pixels, channel, self.channels - channel, v + channel, self.spread_stride, size)
        return Spoilt(0, 0) if self.is_even(at, pixels, v, size) else self.find_spoilt(at)

    cdef inline bint is_even(self, Place at, const float** pixels, const float* v, int size) noexcept nogil:
        """A quick test that no output is spoilt.

        Between them, the four corners of the transformed tile `v` hold every input. They are compared with four
        pixels in the middle, one of which is in each window.
        """
        cdef Py_ssize_t rows = self.window.out_height - at.y, columns = self.window.out_width - at.x
        cdef Py_ssize_t count, channel = 0, across = (size + 1) * self.spread_stride, down = (size + 2) * across
        cdef int top = 2 if rows > 2 else 1, left = 2 if columns > 2 else 1, k
        cdef const float* probes[4]
        cdef vfloat energies[4]
        cdef vfloat value, gain, squares, corners = splat(0)
        for k in range(4 if size == 4 else 0):
            probes[k] = pixels[(top + (k // 2 if rows > 3 else 0)) * 6 + left + (k % 2 if columns > 3 else 0)]
            energies[k] = splat(0)
        while channel < self.channels:
            count = self.channels - channel
            gain, squares = load_some(&self.gains[at.group * self.channels + channel], count), splat(0)
            for k in range(4):
                value = load(v + k // 2 * down + k % 2 * across + channel)
                squares += value * value
            corners += squares * gain
            for k in range(4 if size == 4 else 0):
                value = load_some(probes[k] + channel, count)
                energies[k] += value * gain * value
            channel += LANES
        if size == 2:
            return lane_sum(corners) < INFINITY
        for k in range(4):  # A window has 9 pixels.
            if not lane_sum(energies[k] * splat(9 * ENERGY_RATIO) - corners) >= 0:
                return False
        return True

    cdef Spoilt find_spoilt(self, Place at) noexcept nogil:
        cdef const float* pixels[36]
        cdef float energies[36]
        cdef float window, tile = 0
        cdef vfloat value, total
        cdef Py_ssize_t channel, i, j, k, side = self.size + 2
        cdef const float* gains = &self.gains[at.group * self.channels]
        cdef Spoilt spoilt = Spoilt(0, 0)
        self.locate(at, pixels, self.size)
        for k in range(side * side):
            total, channel = splat(0), 0
            while channel < self.channels:
                value = load_some(pixels[k] + channel, self.channels - channel)
                total += value * value * load_some(gains + channel, self.channels - channel)
                channel += LANES
            energies[k] = lane_sum(total)
            tile += energies[k]
        for i in range(min(self.size, self.window.out_height - at.y)):
            for j in range(min(self.size, self.window.out_width - at.x)):
                window = 0
                for k in range(9):
                    window += energies[(i + k // 3) * side + j + k % 3]
                if not (tile < INFINITY and tile <= window * ENERGY_RATIO):
                    spoilt.outputs |= 1 << (i * self.size + j)
                    spoilt.blank |= (window == 0) << (i * self.size + j)
        return spoilt

    cdef void sum_directly(self, Place at, Spoilt spoilt, Py_ssize_t column, Py_ssize_t count) noexcept nogil:
        """Compute and store one vector of each spoilt output. No second copy of the weights is kept for this."""
        cdef const float* pixels[36]
        cdef vfloat taps[9]
        cdef vfloat sums[16]
        cdef int i, j, k, size = self.size, side = size + 2, summed = spoilt.outputs & ~spoilt.blank
        cdef Py_ssize_t channel, pixel, own = column - at.group * self.columns, lane = own % PANEL
        cdef Py_ssize_t stride = self.channels * PANEL, panel_floats = side * side * stride
        cdef const float* weights = &self.weights[at.group * self.group_floats + own // PANEL * panel_floats]
        cdef Operand residual = self.epilogue.residual
        cdef vfloat result
        self.locate(at, pixels, size)
        for k in range(size * size):
            sums[k] = load_some(floats(self.bias) + column, count) if self.bias.base else splat(0)
        for channel in range(self.channels if summed else 0):
            restore_kernel(weights + channel * PANEL + lane, stride, taps, size)
            for i in range(size):
                for j in range(size):
                    if summed >> (i * size + j) & 1:
                        for k in range(9):
                            sums[i * size + j] += taps[k] * splat(pixels[(i + k // 3) * side + j + k % 3][channel])
        for k in range(size * size):
            if spoilt.outputs >> k & 1:
                pixel = (at.image * self.window.out_height + at.y + k // size) * self.window.out_width + at.x + k % size
                result = sums[k]
                if residual.base:
                    result += load_some(floats(residual) + pixel * residual.pitch + column, count)
                result = clamp(result, self.epilogue.low, self.epilogue.high)
                store_some(floats(self.out) + pixel * self.out.pitch + column, result, count)

    cdef inline void gather(
        self, Place at, int spoilt, const float* m, Py_ssize_t column, Py_ssize_t count, int size
    ) noexcept nogil:
        """Transform one vector of a tile's products back, and store the sound outputs that are inside the image."""
        cdef const Sliding* w = &self.window
        cdef vfloat line[6]
        cdef vfloat done[4]
        cdef vfloat half[4][6]
        cdef vfloat result, bias = load_some(floats(self.bias) + column, count) if self.bias.base else splat(0)
        cdef Py_ssize_t pixel = (at.image * w.out_height + at.y) * w.out_width + at.x, stride = self.product_stride
        cdef Py_ssize_t rows = w.out_height - at.y, columns = w.out_width - at.x, width = w.out_width
        cdef Py_ssize_t pitch = self.out.pitch, residual_pitch = self.epilogue.residual.pitch
        cdef const float* residual = floats(self.epilogue.residual)
        cdef float* out = floats(self.out) + column
        cdef float low = self.epilogue.low, high = self.epilogue.high
        cdef int i, j
        for j in range(size + 2):
            for i in range(size + 2):
                line[i] = load(m + (i * (size + 2) + j) * stride)
            transform_output(line, done, size)
            for i in range(size):
                half[i][j] = done[i]
        for i in range(size):
            if i >= rows:
                break
            transform_output(half[i], done, size)
            for j in range(size):
                if j < columns and not spoilt >> (i * size + j) & 1:
                    result = done[j] + bias
                    if residual:
                        result += load_some(residual + (pixel + j) * residual_pitch + column, count)
                    store_some(out + (pixel + j) * pitch, clamp(result, low, high), count)
            pixel += width

    cdef inline void convolve(self, Py_ssize_t task, int worker, int size) noexcept nogil:
        cdef Py_ssize_t first = task // self.column_blocks // self.groups * self.block_tiles
        cdef Py_ssize_t group = task // self.column_blocks % self.groups, positions = (size + 2) * (size + 2)
        cdef Py_ssize_t count = min(self.block_tiles, self.tiles - first), tile, position, lane, left
        cdef Py_ssize_t start = group * self.columns + task % self.column_blocks * self.block_columns, column = start
        cdef Py_ssize_t end = min(start + self.block_columns, (group + 1) * self.columns)
        cdef const float* panel = &self.weights[group * self.group_floats]
        panel += (start - group * self.columns) * positions * self.channels
        cdef float* spread = floats(self.scratch) + worker * positions * (self.spread_stride + self.product_stride)
        cdef float* products = spread + positions * self.spread_stride
        cdef const float* sums
        cdef Tiles t = plain_tiles(NULL, self.channels, 0)
        cdef Place at
        cdef Spoilt spoilt[MOST_TILES]
        cdef FloatMode mode = flush_subnormals()
        t.out_pitch, t.pace = PANEL, pace_for(count)
        for tile in range(count):
            spoilt[tile] = self.spread(self.place(first + tile, group), spread + tile * self.padded_channels, size)
        while column < end:
            t.columns = min(<Py_ssize_t>PANEL, round_up(end - column, LANES))
            for position in range(positions):
                t.panels = panel + position * PANEL * self.channels
                t.upcoming = <const char*>t.panels + max(<Py_ssize_t>FETCH_AHEAD, self.channels * PANEL * 4)
                t.out = products + position * self.product_stride
                multiply_matrix(&t, spread + position * self.spread_stride, self.padded_channels, count)
            for tile in range(count):
                at = self.place(first + tile, group)
                for lane from 0 <= lane < t.columns by LANES:
                    sums, left = products + tile * PANEL + lane, end - column - lane
                    if spoilt[tile].outputs:
                        self.gather(at, spoilt[tile].outputs, sums, column + lane, left, size)
                        self.sum_directly(at, spoilt[tile], column + lane, left)
                    else:
                        self.gather(at, 0, sums, column + lane, left, size)
            column, panel = column + PANEL, panel + positions * PANEL * self.channels
        restore_mode(mode)
        if self.epilogue.more:
            for tile in range(count):
                self.finish(self.place(first + tile, group), start, end)

    cdef void finish(self, Place at, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t y, pixel, count = min(self.size, w.out_width - at.x)
        for y in range(at.y, min(at.y + self.size, w.out_height)):
            pixel = (at.image * w.out_height + y) * w.out_width + at.x
            self.epilogue.finish(
                floats(self.out) + pixel * self.out.pitch + start, self.out.pitch, pixel, start, count, end - start
            )

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        if self.size == 4:
            self.convolve(task, worker, 4)
        else:
            self.convolve(task, worker, 2)
        return 0
