from cpython.object cimport PyObject

# Asked by the calling thread between its tasks. Any answer but 0 stops the step, and becomes its status.
ctypedef int (*Interrupt)(void*) noexcept nogil


cdef class ThreadPool:
    cdef readonly int threads
    cdef void* shared
    cdef object __weakref__
    cdef int run(self, PyObject* step, Interrupt interrupt, void* argument) noexcept nogil
