"""The step loop: runs a plan's steps without the GIL, and without Python between compiled steps."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from armnn_py._ext.pool cimport ThreadPool
from armnn_py._ext.ring cimport EventRing, Record
from armnn_py._ext.step cimport Step
from system cimport now

import threading

cdef enum:
    STOPPED = -1
    SIGNAL_NANOSECONDS = 50000000

cdef size_t main_thread = threading.main_thread().ident

ctypedef struct Entry:
    PyObject* step
    bint compiled

ctypedef struct Span:
    Py_ssize_t end  # One past the layer's last entry.
    int64_t subject, size, started, ended


class StepFailure(Exception):
    """A kernel found something wrong with its data."""


class Cancelled(Exception):
    """The run was asked to stop."""


cdef class Runner:
    """What one execution context runs programs with. Setting `cancelled` stops its run at the next task."""

    cdef public bint cancelled
    cdef ThreadPool pool
    cdef int64_t context, next_signal_check
    cdef object pending

    def __init__(self, ThreadPool pool not None, int64_t context):
        self.pool = pool
        self.context = context

    cdef int handle_signals(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as raised:
            self.pending = raised
            return STOPPED
        return 0

    cdef stop(self, Step step, int status):
        pending, self.pending = self.pending, None
        if pending is not None:
            raise pending
        raise Cancelled() if self.cancelled else StepFailure(step.failure(status))


cdef int interrupt(void* runner) noexcept nogil:
    """Python only handles Ctrl-C on the main thread, and only when it has the GIL."""
    if (<Runner>runner).cancelled:
        return STOPPED
    if not (<Runner>runner).next_signal_check or now() < (<Runner>runner).next_signal_check:
        return 0
    (<Runner>runner).next_signal_check = now() + SIGNAL_NANOSECONDS
    return (<Runner>runner).handle_signals()


cdef class Program:
    """For each layer: (its steps, its event subject, its output's bytes). A step is a Step or any callable."""

    cdef Entry* entries
    cdef Span* spans
    cdef list steps
    cdef int64_t plan
    cdef readonly Py_ssize_t length, current

    def __cinit__(self, list layers, int64_t plan):
        cdef Py_ssize_t index
        self.steps, self.plan, self.length = [], plan, len(layers)
        self.spans = <Span*>calloc(self.length + 1, sizeof(Span))
        self.entries = <Entry*>calloc(sum([len(layer[0]) for layer in layers]) + 1, sizeof(Entry))
        if not self.spans or not self.entries:
            raise MemoryError
        for index in range(self.length):
            steps, subject, size = layers[index]
            self.steps += steps
            self.spans[index] = Span(len(self.steps), subject, size, 0, 0)
        for index, step in enumerate(self.steps):
            self.entries[index] = Entry(<PyObject*>step, isinstance(step, Step))

    def __dealloc__(self):
        free(self.entries)
        free(self.spans)

    def span(self, Py_ssize_t layer):
        """When a layer last started and ended, if that run was timed."""
        if not 0 <= layer < self.length:
            raise IndexError(layer)
        return self.spans[layer].started, self.spans[layer].ended

    def run(self, Runner runner not None, EventRing ring=None, bint timed=False, Py_ssize_t first=0, Py_ssize_t end=-1):
        """Run the layers from `first` up to `end`. After an exception, `current` is the layer that raised it."""
        cdef Py_ssize_t layer, index
        cdef Span* span
        cdef PyObject* step
        cdef int status
        cdef bint recorded = ring is not None
        end = self.length if end < 0 else min(end, self.length)
        cdef bint on_main_thread = <size_t>PyThread_get_thread_ident() == main_thread
        runner.next_signal_check = now() + SIGNAL_NANOSECONDS if on_main_thread else 0
        with nogil:
            for layer in range(max(first, 0), end):
                self.current, span = layer, &self.spans[layer]
                if timed:
                    span.started = now()
                for index in range(self.spans[layer - 1].end if layer else 0, span.end):
                    step = self.entries[index].step
                    if self.entries[index].compiled:
                        status = runner.pool.run(step, interrupt, <void*>runner)
                        if status:
                            with gil:
                                runner.stop(<Step>step, status)
                    else:
                        with gil:
                            if runner.cancelled:
                                raise Cancelled()
                            (<object>step)()
                if timed:
                    span.ended = now()
                if recorded:
                    ring.put(Record(span.subject, span.started, span.ended, span.size, self.plan, runner.context))
