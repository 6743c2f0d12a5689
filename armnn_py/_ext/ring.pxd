from libc.stdint cimport int64_t

ctypedef struct Record:
    int64_t subject, start, end, size, plan, context


cdef class EventRing:
    cdef void* slots
    cdef int64_t capacity, head
    cdef void put(self, Record record) noexcept nogil
