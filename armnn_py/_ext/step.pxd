# What a kernel module needs in order to be run by a plan.

cdef class Buffer:
    cdef char* address
    cdef Py_buffer view
    cdef readonly object memory
    cpdef attach(self, object memory)
    cpdef detach(self)


ctypedef struct Operand:
    char** base  # A Buffer's address, which acquire, release and import replace between runs.
    Py_ssize_t offset  # Bytes.
    Py_ssize_t pitch  # Elements from one row of the last axis to the next.


cdef inline char* address(Operand operand) noexcept nogil:
    """Where an operand is now. NULL for an absent one."""
    return operand.base[0] + operand.offset if operand.base else <char*>NULL


cdef inline float* floats(Operand operand) noexcept nogil:
    return <float*>address(operand)


cdef class Step:
    cdef public Py_ssize_t tasks
    cdef list buffers
    cdef Operand operand(self, object handle) except *
    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil
