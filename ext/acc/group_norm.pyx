"""Normalisation of groups of channels over the pixels of a channels-last image. It may overwrite its input.

There are three steps: the moments of each channel in each block of pixels, those of each group from them in double,
and the result. A block's size is fixed, so that the result does not depend on the number of threads.
"""

cimport cython
from libc.math cimport sqrt

from armnn_py._ext.sizes cimport Formulas
from armnn_py._ext.step cimport Operand, Step, floats
from simd cimport LANES, load, load_some, pieces, round_up, share, splat, store, store_some, vfloat

cdef enum:
    BLOCK_PIXELS = 64
    VECTORS = 4  # Of channels, summed side by side.
    TASK_ELEMENTS = 16384

cdef enum:
    # The rows of a block's moments: a float32 near each channel's mean, and the sums of x - centre and of its square.
    CENTRES, SUMS, SQUARES, ROWS

cdef enum:
    # The rows of an image's terms. One float32 for the mean would leave its rounding error as all of a flat image.
    MEANS, MEAN_RESTS, FACTORS


cdef inline void measure_channels(
    const float* x, Py_ssize_t pitch, Py_ssize_t pixels, float* moments, Py_ssize_t row_floats, int vectors,
    Py_ssize_t lanes,
) noexcept nogil:
    """The first pass finds the centres, so that the second one's squares do not cancel."""
    cdef vfloat centres[VECTORS]
    cdef vfloat sums[VECTORS]
    cdef vfloat squares[VECTORS]
    cdef vfloat value
    cdef Py_ssize_t pixel
    cdef int v
    for v in range(vectors):
        centres[v], sums[v] = load_some(x + v * LANES, lanes), splat(0)
    for pixel in range(pixels):
        for v in range(vectors):
            sums[v] += load_some(x + pixel * pitch + v * LANES, lanes) - centres[v]
    for v in range(vectors):
        centres[v] += sums[v] / splat(pixels)
        sums[v] = squares[v] = splat(0)
    for pixel in range(pixels):
        for v in range(vectors):
            value = load_some(x + pixel * pitch + v * LANES, lanes) - centres[v]
            sums[v] += value
            squares[v] += value * value
    for v in range(vectors):
        store(moments + CENTRES * row_floats + v * LANES, centres[v])
        store(moments + SUMS * row_floats + v * LANES, sums[v])
        store(moments + SQUARES * row_floats + v * LANES, squares[v])


@cython.final
cdef class GroupNorm(Step):
    """`x` has `pixels` in each image. `steps` lists what is to be run, of which this is the last."""

    cdef Operand x, out
    cdef Py_ssize_t batch, pixels, channels, groups, row_floats, blocks, task_blocks
    cdef double epsilon
    cdef Formulas sized_with

    def __init__(self, *, x, out, pixels, Py_ssize_t groups, double epsilon, workspace):
        self.attach(&self.x, x)
        self.attach(&self.out, out)
        self.follow(&self.batch, x.shape[0])
        self.follow(&self.pixels, pixels)
        self.follow(&self.channels, x.shape[len(x.shape) - 1])
        self.groups, self.epsilon, self.sized_with = groups, epsilon, self.formulas
        self.prepare(workspace)

    def steps(self):
        """To be called once."""
        steps, self.sized_with = [Measuring(self), Combining(self), self], None
        return steps

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.row_floats, self.blocks = round_up(self.channels, 16), pieces(self.pixels, BLOCK_PIXELS)
        self.task_blocks = share(self.batch * self.blocks, BLOCK_PIXELS * self.channels, TASK_ELEMENTS)
        self.tasks = pieces(self.batch * self.blocks, self.task_blocks)
        return self.batch * (self.blocks + 1) * ROWS * self.row_floats * 4

    cdef inline float* moments_of(self, Py_ssize_t block) noexcept nogil:
        """Blocks are numbered through all images."""
        return floats(self.scratch) + block * ROWS * self.row_floats

    cdef inline float* terms_of(self, Py_ssize_t image) noexcept nogil:
        return self.moments_of(self.batch * self.blocks + image)

    cdef inline Py_ssize_t first_pixel(self, Py_ssize_t block) noexcept nogil:
        return block // self.blocks * self.pixels + block % self.blocks * BLOCK_PIXELS

    cdef void measure(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t block, channel, pixels, pitch = self.x.pitch, row = self.row_floats
        cdef const float* x
        cdef float* moments
        for block in range(task * self.task_blocks, min((task + 1) * self.task_blocks, self.batch * self.blocks)):
            x, moments = floats(self.x) + self.first_pixel(block) * pitch, self.moments_of(block)
            channel, pixels = 0, self.first_pixel(block + 1) - self.first_pixel(block)
            while channel + VECTORS * LANES <= self.channels:
                measure_channels(x + channel, pitch, pixels, moments + channel, row, VECTORS, LANES)
                channel += VECTORS * LANES
            while channel < self.channels:
                measure_channels(x + channel, pitch, pixels, moments + channel, row, 1, self.channels - channel)
                channel += LANES

    cdef void combine(self, Py_ssize_t image, Py_ssize_t group) noexcept nogil:
        """The sums are taken about the group's first centre."""
        cdef Py_ssize_t width = self.channels // self.groups, first = group * width, row = self.row_floats
        cdef Py_ssize_t block, channel
        cdef const float* moments = self.moments_of(image * self.blocks)
        cdef double origin = moments[CENTRES * row + first], total = 0, total_square = 0, offset, pixels, sums
        for block in range(self.blocks):
            pixels = min(<Py_ssize_t>BLOCK_PIXELS, self.pixels - block * BLOCK_PIXELS)
            for channel in range(first, first + width):
                offset, sums = moments[CENTRES * row + channel] - origin, moments[SUMS * row + channel]
                total += sums + pixels * offset
                total_square += moments[SQUARES * row + channel] + offset * (2 * sums + pixels * offset)
            moments += ROWS * row
        cdef double shift = total / (self.pixels * width)
        cdef double variance = total_square / (self.pixels * width) - shift * shift
        cdef float* terms = self.terms_of(image)
        cdef float mean = origin + shift
        for channel in range(first, first + width):
            terms[MEANS * row + channel], terms[MEAN_RESTS * row + channel] = mean, origin - mean + shift
            terms[FACTORS * row + channel] = 1 / sqrt((0 if variance < 0 else variance) + self.epsilon)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t block, pixel, channel, channels = self.channels, row = self.row_floats
        cdef const float* terms
        cdef const float* x
        cdef float* out
        cdef vfloat value
        for block in range(task * self.task_blocks, min((task + 1) * self.task_blocks, self.batch * self.blocks)):
            terms = self.terms_of(block // self.blocks)
            for pixel in range(self.first_pixel(block), self.first_pixel(block + 1)):
                x, out = floats(self.x) + pixel * self.x.pitch, floats(self.out) + pixel * self.out.pitch
                for channel from 0 <= channel < channels by LANES:
                    value = load_some(x + channel, channels - channel) - load(terms + MEANS * row + channel)
                    value = (value - load(terms + MEAN_RESTS * row + channel)) * load(terms + FACTORS * row + channel)
                    store_some(out + channel, value, channels - channel)
        return 0


cdef class Phase(Step):
    cdef GroupNorm norm

    def __init__(self, GroupNorm norm not None):
        self.norm, self.formulas = norm, norm.sized_with
        self.prepare()


cdef class Measuring(Phase):
    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = self.norm.tasks
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        self.norm.measure(task)
        return 0


cdef class Combining(Phase):
    cdef Py_ssize_t task_groups

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t groups = self.norm.batch * self.norm.groups
        self.task_groups = share(groups, self.norm.blocks * self.norm.channels // self.norm.groups, TASK_ELEMENTS // 8)
        self.tasks = pieces(groups, self.task_groups)
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, groups = self.norm.groups
        for index in range(task * self.task_groups, min((task + 1) * self.task_groups, self.norm.batch * groups)):
            self.norm.combine(index // groups, index % groups)
        return 0
