"""Convolutions in a row, run band by band. backends/cpu_acc/bands.py says when, and sizes the memory.

A *line* is a row of one image's pixels, and a task is a band of the last convolution's lines. For each map between
two convolutions, a worker holds the lines that the band needs. When its next task is the band below, it keeps those
that both bands need. Otherwise it computes them again, to the same bits.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject
from libc.string cimport memmove

from armnn_py._ext.layout cimport PixelStep, Sliding, follow_window
from armnn_py._ext.sizes cimport Formulas
from armnn_py._ext.step cimport Operand, Step, floats

cdef enum:
    MOST_STAGES = 8

STAGE_LIMIT = MOST_STAGES

ctypedef struct Lines:
    Py_ssize_t first, end

ctypedef struct Stage:
    PyObject* step
    Sliding window
    Operand bands  # Of its result, as [worker][line][pixel][channel]. The last stage has none.
    Py_ssize_t room  # Lines for each worker.

ctypedef struct Progress:
    # One worker's. `held` is the lines that it has of each stage's result.
    Py_ssize_t next_task
    Lines held[MOST_STAGES]
    char padding[128]  # Keeps the workers on separate cache lines.


cdef inline Lines lines_read(const Sliding* w, Lines written) noexcept nogil:
    cdef Py_ssize_t bottom = (written.end - 1) * w.stride_y - w.top + (w.kernel_height - 1) * w.dilation_y + 1
    return Lines(max(0, written.first * w.stride_y - w.top), min(bottom, w.height))


@cython.final
cdef class Bands(Step):
    """Each of `stages` has a `step` that is bound to whole maps, its input's `shape`, its `window` and its `bands`.

    Where `is_banded` is 0, the stages run one after the other instead. `steps` lists what is to be run.
    """

    cdef Stage stages[MOST_STAGES]
    cdef Py_ssize_t count, is_banded, band_lines, bands_per_image
    cdef Progress* progress
    cdef list stage_steps
    cdef Formulas sized_with

    def __init__(self, *, stages, is_banded, band_lines, workspace):
        cdef Py_ssize_t index
        if not 0 < len(stages) <= MOST_STAGES:
            raise ValueError("there are too many stages, or none")
        self.count, self.stage_steps = len(stages), [<PixelStep?>stage.step for stage in stages]
        self.progress = <Progress*>PyMem_Calloc(workspace.threads, sizeof(Progress))
        if not self.progress:
            raise MemoryError
        for index, stage in enumerate(stages):
            self.stages[index].step = <PyObject*>stage.step
            follow_window(self, &self.stages[index].window, stage.shape, stage.window)
            self.attach(&self.stages[index].bands, stage.bands)
            self.follow(&self.stages[index].room, stage.bands.shape[1] if stage.bands else 0)
        self.follow(&self.is_banded, is_banded)
        self.follow(&self.band_lines, band_lines)
        self.sized_with = self.formulas
        self.prepare(workspace)

    def __dealloc__(self):
        PyMem_Free(self.progress)

    def steps(self):
        """To be called once."""
        steps = [*[WholeStage(self, step) for step in self.stage_steps], Start(self), self]
        self.sized_with = None
        return steps

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef const Sliding* last = &self.stages[self.count - 1].window
        self.bands_per_image = (last.out_height + self.band_lines - 1) // self.band_lines
        while last.batch * self.bands_per_image % self.threads and self.bands_per_image < last.out_height:
            self.bands_per_image += 1  # Bands are few and long, so each thread should get as many.
        self.tasks = last.batch * self.bands_per_image if self.is_banded else 0
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t image = task // self.bands_per_image, band = task % self.bands_per_image
        cdef Py_ssize_t last = self.count - 1, height = self.stages[last].window.out_height
        cdef Py_ssize_t index, first, top, line_floats
        cdef Progress* progress = &self.progress[worker]
        cdef bint continues = task == progress.next_task and band > 0
        cdef Lines needed[MOST_STAGES]
        needed[last] = Lines(band * height // self.bands_per_image, (band + 1) * height // self.bands_per_image)
        for index in range(last, 0, -1):
            needed[index - 1] = lines_read(&self.stages[index].window, needed[index])

        cdef const float* x = floats((<PixelStep>self.stages[0].step).x)
        cdef const Stage* stage
        cdef float* out
        for index in range(self.count):
            stage, first = &self.stages[index], needed[index].first
            top = image * stage.window.out_height
            if index == last:
                out = floats((<PixelStep>stage.step).out)
            else:
                line_floats = stage.window.out_width * stage.bands.pitch
                out = floats(stage.bands) + worker * stage.room * line_floats
                if continues:
                    first += keep_lines(out, line_floats, progress.held[index], first)
                progress.held[index] = needed[index]
                out -= (top + needed[index].first) * line_floats  # Where the whole map would start.
            if first < needed[index].end:
                (<PixelStep>stage.step).run_pixels(
                    x, out, (top + first) * stage.window.out_width, (top + needed[index].end) * stage.window.out_width,
                    worker,
                )
            x = out
        progress.next_task = task + 1
        return 0


cdef inline Py_ssize_t keep_lines(float* band, Py_ssize_t line_floats, Lines held, Py_ssize_t first) noexcept nogil:
    """Move the lines from `first` on to the band's top, and give their number."""
    if held.end <= first:
        return 0
    memmove(band, band + (first - held.first) * line_floats, (held.end - first) * line_floats * sizeof(float))
    return held.end - first


cdef class Start(Step):
    """It keeps the workers from continuing where they ended in the last run."""

    cdef Bands bands

    def __init__(self, Bands bands not None):
        self.bands, self.formulas = bands, bands.sized_with
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = 1 if self.bands.is_banded else 0
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        for worker in range(self.bands.threads):
            self.bands.progress[worker].next_task = 0
        return 0


cdef class WholeStage(Step):
    """One stage on its whole map, at the sizes that are not banded."""

    cdef Bands bands
    cdef Step stage

    def __init__(self, Bands bands not None, Step stage not None):
        self.bands, self.stage, self.formulas = bands, stage, bands.sized_with
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = 0 if self.bands.is_banded else self.stage.tasks
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        return self.stage.run(task, worker)
