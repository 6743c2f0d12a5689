"""Depthwise convolution. Vectors run along the channels, and a strip of output pixels shares each loaded input.

One cache line of channels at a time, a tile of the image is copied to a small padded plane. There every
address is a constant away from the next, no window needs a test for the edge, and nothing leaves the L1 cache.
"""

from armnn_py._ext.layout cimport Epilogue, PixelStep, Sliding, follow_window
from armnn_py._ext.step cimport floats
from simd cimport (
    LANES, accumulate, clamp, even_size, load, load_some, pieces, prefetch, round_up, splat, store, store_some,
    vfloat,
)
from subnormals cimport FloatMode, flush_subnormals, restore_mode

cdef extern from "half_pairs.h" nogil:
    enum:
        HAS_HALVES

    vfloat accumulate_halves(vfloat total, vfloat a, vfloat b)
    vfloat clamp_halves(vfloat x, float low, float high)

cdef extern from *:
    """
    #if defined(__aarch64__)
    enum { LONG_STRIP = 8 };
    #else
    enum { LONG_STRIP = 7 };
    #endif
    """
    enum:
        LONG_STRIP  # For widths that it covers with less waste than STRIP, where there are the registers.

cdef enum:
    LINE = 16  # Channels.
    STRIP = 7  # Its sums, a row of 7 weights and one input fill 15 registers.
    PLANE_PIXELS = 400
    TASK_WORK = 1 << 15
    CACHED_FLOATS = 3 << 20  # An input and an output that together are larger may have to come from memory.

CHANNELS_PER_LINE = LINE

ctypedef struct Ahead:
    # The next tile's pixels, which are prefetched in the order in which they lie. A tile itself goes through them once
    # for each line of channels, and no processor's prefetcher follows that.
    const float* x  # NULL if nothing is prefetched.
    const float* out
    Py_ssize_t x_pitch, x_row_stride

ctypedef struct Place:
    # A tile's corner in the output, and its rows.
    Py_ssize_t image, y, x, rows

ctypedef struct Tile:
    # Some rows and columns of the output, for one line of channels.
    Py_ssize_t rows, columns, channels
    const float* plane
    Py_ssize_t plane_pitch  # Floats from one of its rows to the next.
    const float* weights  # [bias, then each tap][LINE]
    float* out
    Py_ssize_t out_pitch, out_row_stride
    bint halves, clamps
    float low, high
    Ahead ahead


cdef inline void add_kernel_row(
    vfloat* sums, const float* x, const float* weights, int width, int stride, int strip, bint halves
) noexcept nogil:
    cdef vfloat taps[7]
    cdef vfloat value
    cdef int tap, column, pixel
    for tap in range(width):
        taps[tap] = load(weights + tap * LINE)
    for column in range((strip - 1) * stride + width):
        value = load(x + column * LINE)
        for tap in range(width):
            pixel = (column - tap) // stride
            if column >= tap and (column - tap) % stride == 0 and pixel < strip:
                if halves:
                    sums[pixel] = accumulate_halves(sums[pixel], value, taps[tap])
                else:
                    sums[pixel] = accumulate(sums[pixel], value, taps[tap])


cdef inline void convolve_strip(
    const Tile* t, const Sliding* w, const float* x, const float* weights, float* out, Py_ssize_t pixels,
    Py_ssize_t lanes, int side, int stride, int strip,
) noexcept nogil:
    """A `side` of 0 stands for any kernel, stride and dilation."""
    cdef vfloat sums[LONG_STRIP]
    cdef vfloat value
    cdef Py_ssize_t tap, pitch = t.out_pitch
    cdef float low = t.low, high = t.high
    cdef int pixel
    for pixel in range(strip):
        sums[pixel] = load(weights)
    for _ in range(side if side == 3 else w.kernel_height):
        if side:
            add_kernel_row(sums, x, weights + LINE, side, stride, strip, t.halves)
            weights += side * LINE
        else:
            for tap in range(w.kernel_width):
                weights += LINE
                for pixel in range(strip):
                    value = load(x + (pixel * w.stride_x + tap * w.dilation_x) * LINE)
                    if t.halves:
                        sums[pixel] = accumulate_halves(sums[pixel], value, load(weights))
                    else:
                        sums[pixel] += value * load(weights)
        x += t.plane_pitch * (1 if side else w.dilation_y)
    if t.clamps:
        for pixel in range(strip):
            sums[pixel] = clamp_halves(sums[pixel], low, high) if t.halves else clamp(sums[pixel], low, high)
    if pixels >= strip and lanes >= LANES:
        for pixel in range(strip):
            store(out, sums[pixel])
            out += pitch
    else:
        for pixel in range(strip):
            if pixel < pixels:
                store_some(out + pixel * pitch, sums[pixel], lanes)


cdef inline void prefetch_strip(
    const Tile* t, const Sliding* w, Py_ssize_t row, Py_ssize_t column, int strip
) noexcept nogil:
    """This line's share of the same strip in the next tile."""
    cdef const float* x = t.ahead.x + row * w.stride_y * t.ahead.x_row_stride + column * w.stride_x * t.ahead.x_pitch
    cdef const float* out = t.ahead.out + row * t.out_row_stride + column * t.out_pitch
    cdef Py_ssize_t down, across
    cdef int pixel
    for pixel in range(strip):
        prefetch(out + pixel * LINE)
    for down in range(w.stride_y):
        for across in range(w.stride_x):
            for pixel in range(strip):
                prefetch(x + down * t.ahead.x_row_stride + (across * strip + pixel) * LINE)


cdef inline void convolve_tile(Tile t, Sliding w, int side, int stride, int strip) noexcept nogil:
    cdef Py_ssize_t row, column, lane
    for row in range(t.rows):
        for column from 0 <= column < t.columns by strip:
            if t.ahead.x:
                prefetch_strip(&t, &w, row, column, strip)
            for lane from 0 <= lane < t.channels by LANES:
                convolve_strip(
                    &t, &w, t.plane + column * (stride if side else w.stride_x) * LINE + lane, t.weights + lane,
                    t.out + column * t.out_pitch + lane, t.columns - column, t.channels - lane, side, stride, strip,
                )
        t.plane += w.stride_y * t.plane_pitch
        t.out += t.out_row_stride


cdef inline void convolve_by(Tile t, const Sliding* w, int strip, bint halves) noexcept nogil:
    t.halves = halves
    cdef bint plain = w.dilation_x == w.dilation_y == 1 and w.kernel_height == w.kernel_width
    if plain and w.kernel_width == 3 and w.stride_x == 1:
        convolve_tile(t, w[0], 3, 1, strip)
    elif plain and w.kernel_width == 3 and w.stride_x == 2:
        convolve_tile(t, w[0], 3, 2, strip)
    elif plain and w.kernel_width == 5 and w.stride_x == 1:
        convolve_tile(t, w[0], 5, 1, strip)
    elif plain and w.kernel_width == 5 and w.stride_x == 2:
        convolve_tile(t, w[0], 5, 2, strip)
    elif plain and w.kernel_width == 7 and w.stride_x == 1:
        convolve_tile(t, w[0], 7, 1, strip)
    else:
        convolve_tile(t, w[0], 0, 0, strip)


cdef void convolve(const Tile* t, const Sliding* w, Py_ssize_t strip) noexcept nogil:
    if HAS_HALVES and t.halves:
        convolve_by(t[0], w, STRIP, True)
    elif LONG_STRIP > <int>STRIP and strip == LONG_STRIP:
        convolve_by(t[0], w, LONG_STRIP, False)
    else:
        convolve_by(t[0], w, STRIP, False)


cdef inline void copy_pixels(
    const float* x, Py_ssize_t pitch, float* plane, Py_ssize_t pixels, Py_ssize_t channels
) noexcept nogil:
    cdef Py_ssize_t lane
    for _ in range(pixels):
        for lane from 0 <= lane < channels by LANES:
            store(plane + lane, load_some(x + lane, channels - lane))
        x += pitch
        plane += LINE


cdef inline void clear(float* plane, Py_ssize_t pixels) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < pixels * LINE by LANES:
        store(plane + i, splat(0))


cdef inline Py_ssize_t rows_read(const Sliding* w, Py_ssize_t outputs) noexcept nogil:
    return (outputs - 1) * w.stride_y + (w.kernel_height - 1) * w.dilation_y + 1


cdef class Depthwise(PixelStep):
    """`weights` is [line of channels][bias, then each tap][LINE]. The epilogue has no residual.

    With `halves`, each float of the tensors and the weights is a pair of float16, and the epilogue only clamps.
    """

    cdef const float[:, :, ::1] weights
    cdef Epilogue epilogue
    cdef Sliding window
    cdef bint halves
    cdef Py_ssize_t channels, tile_rows, tile_columns, tiles_down, tiles_across, task_channels, channel_blocks
    cdef Py_ssize_t strip, plane_columns, plane_floats

    def __init__(
        self, *, x, const float[:, :, ::1] weights, out, Epilogue epilogue not None, window, workspace,
        bint halves=False,
    ):
        if halves and (not HAS_HALVES or epilogue.more):
            raise ValueError("this cannot be computed in float16")
        self.halves = halves
        self.attach(&self.x, x)
        self.attach(&self.out, out)
        follow_window(self, &self.window, x.shape, window)
        self.weights, self.epilogue, self.channels = weights, epilogue, x.shape[len(x.shape) - 1]
        cdef Py_ssize_t taps = self.window.kernel_height * self.window.kernel_width
        if (weights.shape[0], weights.shape[1], weights.shape[2]) != (pieces(self.channels, LINE), taps + 1, LINE):
            raise ValueError("the weights do not fit the layer")
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        """A task is a tile, or where there are too few for the threads, some of a tile's channels."""
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t threads = self.threads, taps = w.kernel_height * w.kernel_width
        cdef Py_ssize_t strips = 8 if w.out_height < 4 else 4 if w.stride_x == 1 else 2, margin = rows_read(w, 1)
        self.strip = STRIP
        if not self.halves and round_up(w.out_width, LONG_STRIP) <= round_up(w.out_width, STRIP):
            self.strip = LONG_STRIP
        self.tile_columns = even_size(pieces(w.out_width, self.strip), strips) * self.strip
        self.plane_columns = (self.tile_columns - 1) * w.stride_x + (w.kernel_width - 1) * w.dilation_x + 1
        cdef Py_ssize_t rows = max(PLANE_PIXELS // self.plane_columns - margin, 2 * margin - 1) // w.stride_y + 1
        self.tile_rows = even_size(w.out_height, rows)
        self.plane_floats = rows_read(w, self.tile_rows) * self.plane_columns * LINE
        self.tiles_down = pieces(w.out_height, self.tile_rows)
        self.tiles_across = pieces(w.out_width, self.tile_columns)
        cdef Py_ssize_t tiles = w.batch * self.tiles_down * self.tiles_across
        cdef Py_ssize_t work = self.tile_rows * self.tile_columns * self.channels * taps
        cdef Py_ssize_t blocks = max(1, min(pieces(4 * threads, tiles), work // TASK_WORK)) if threads > 1 else 1
        self.task_channels = round_up(pieces(self.channels, blocks), LINE)
        self.channel_blocks = pieces(self.channels, self.task_channels)
        self.tasks = tiles * self.channel_blocks
        return threads * self.plane_floats * 4

    cdef inline Place place_of(self, Py_ssize_t tile) noexcept nogil:
        cdef Py_ssize_t band = tile // self.tiles_across, y = band % self.tiles_down * self.tile_rows
        return Place(
            image=band // self.tiles_down, y=y, x=tile % self.tiles_across * self.tile_columns,
            rows=min(self.tile_rows, self.window.out_height - y),
        )

    cdef Ahead ahead_of(self, const float* x, const float* out, Place tile) noexcept nogil:
        """The input's rows are the lowest that the tile reads, since the tile above it has read the others."""
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t pixels = w.batch * (w.height * w.width + w.out_height * w.out_width), pitch = self.x.pitch
        if pixels * self.channels <= CACHED_FLOATS or self.channel_blocks > 1:
            return Ahead(NULL, NULL, 0, 0)
        cdef Py_ssize_t top = tile.y * w.stride_y - w.top + max(0, rows_read(w, 1) - w.stride_y)
        cdef Py_ssize_t left = tile.x * w.stride_x - w.left
        left += max(0, (w.kernel_width - 1) * w.dilation_x + 1 - w.stride_x)
        return Ahead(
            x + ((tile.image * w.height + top) * w.width + left) * pitch,
            out + ((tile.image * w.out_height + tile.y) * w.out_width + tile.x) * self.out.pitch,
            pitch, w.width * pitch,
        )

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t tile = task // self.channel_blocks, start = task % self.channel_blocks * self.task_channels
        cdef Py_ssize_t end = min(start + self.task_channels, self.channels)
        cdef Ahead ahead = self.ahead_of(floats(self.x), floats(self.out), self.place_of(tile + 1))
        self.compute(floats(self.x), floats(self.out), self.place_of(tile), ahead, start, end, worker)
        return 0

    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t line = first // w.out_width, lines = (end - first) // w.out_width
        cdef Py_ssize_t rows = even_size(lines, self.tile_rows), bottom = line % w.out_height + lines
        cdef Place tile = Place(image=line // w.out_height, y=line % w.out_height, x=0, rows=rows), following
        while tile.y < bottom:
            following = tile
            following.x += self.tile_columns
            if following.x >= w.out_width:
                following = Place(image=tile.image, y=tile.y + rows, x=0, rows=min(rows, bottom - tile.y - rows))
            self.compute(x, out, tile, self.ahead_of(x, out, following), 0, self.channels, worker)
            tile = following

    cdef void compute(
        self, const float* x, float* out, Place place, Ahead ahead, Py_ssize_t start, Py_ssize_t end, int worker
    ) noexcept nogil:
        """One tile's channels from `start` to `end`."""
        cdef Sliding w = self.window
        cdef Py_ssize_t image = place.image, pitch = self.x.pitch, row, channel, i
        cdef Py_ssize_t top = place.y * w.stride_y - w.top, left = place.x * w.stride_x - w.left
        cdef Py_ssize_t pixel = (image * w.out_height + place.y) * w.out_width + place.x
        cdef float* plane = floats(self.scratch) + worker * self.plane_floats
        out += pixel * self.out.pitch
        cdef Tile t = Tile(
            rows=place.rows, columns=min(self.tile_columns, w.out_width - place.x), channels=0,
            plane=plane, plane_pitch=self.plane_columns * LINE, weights=NULL,
            out=NULL, out_pitch=self.out.pitch, out_row_stride=w.out_width * self.out.pitch,
            halves=self.halves, clamps=self.epilogue.clamps, low=self.epilogue.low, high=self.epilogue.high,
            ahead=ahead,
        )
        # The part of the plane that is inside the image. The rest is zeroed once, and serves every line.
        cdef Py_ssize_t first_row = max(0, -top), end_row = min(rows_read(&w, t.rows), w.height - top)
        cdef Py_ssize_t first = min(max(0, -left), self.plane_columns)
        cdef Py_ssize_t count = max(0, min(self.plane_columns, w.width - left) - first)
        for row in range(rows_read(&w, t.rows)):
            clear(plane + row * t.plane_pitch, first if first_row <= row < end_row else first + count)
            clear(plane + row * t.plane_pitch + (first + count) * LINE, self.plane_columns - first - count)

        cdef const float* source = x + ((image * w.height + top) * w.width + left + first) * pitch
        cdef FloatMode mode = flush_subnormals()
        for channel from start <= channel < end by LINE:
            t.channels = min(<Py_ssize_t>LINE, end - channel)
            for row in range(first_row, end_row):
                i = row * w.width * pitch + channel
                if t.channels == LINE:
                    copy_pixels(source + i, pitch, plane + row * t.plane_pitch + first * LINE, count, LINE)
                else:
                    copy_pixels(source + i, pitch, plane + row * t.plane_pitch + first * LINE, count, t.channels)
            t.weights, t.out = &self.weights[channel // LINE, 0, 0], out + channel
            convolve(&t, &w, self.strip)
            if t.ahead.x:
                t.ahead.x += self.strip * w.stride_x * LINE
                t.ahead.out += self.strip * LINE
        restore_mode(mode)
        for row in range(t.rows if self.epilogue.more else 0):
            i = row * w.out_width
            self.epilogue.finish(out + i * t.out_pitch + start, t.out_pitch, pixel + i, start, t.columns, end - start)
