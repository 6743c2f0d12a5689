"""Host buffers, and the base class of compiled steps."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer


cdef class Buffer:
    """A slot for one block of host memory. Steps look through it each time they run."""

    def __init__(self, memory=None):
        if memory is not None:
            self.attach(memory)

    cpdef attach(self, object memory):
        """Hold a contiguous array, in place of whatever was held."""
        self.detach()
        PyObject_GetBuffer(memory, &self.view, PyBUF_SIMPLE)
        self.address = <char*>self.view.buf
        self.memory = memory

    cpdef detach(self):
        PyBuffer_Release(&self.view)
        self.address = NULL
        self.memory = None

    def __dealloc__(self):
        PyBuffer_Release(&self.view)


cdef class Step:
    """A kernel with its arguments bound. Its `tasks` are independent, and may run on any thread in any order.

    A subclass overrides `run`, which returns 0, or another status for `failure` to explain. `worker` is below
    the number of threads that the step was bound for, and picks that thread's part of any scratch space.
    """

    def __cinit__(self):
        self.tasks = 1
        self.buffers = []

    cdef Operand operand(self, object handle) except *:
        if handle is None:
            return Operand(NULL, 0, 0)
        cdef Buffer buffer = <Buffer?>handle.buffer
        self.buffers.append(buffer)
        return Operand(&buffer.address, handle.offset, handle.pitch)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        return 0

    def failure(self, int status):
        return f"its kernel stopped with status {status}"

    def __call__(self):
        """Run every task on this thread."""
        cdef Py_ssize_t task
        cdef int status
        for task in range(self.tasks):
            with nogil:
                status = self.run(task, 0)
            if status:
                raise ValueError(self.failure(status))
