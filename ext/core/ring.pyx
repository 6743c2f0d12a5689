"""A fixed ring of event records. Writers never wait, and each reader keeps its own position."""

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from system cimport atomic_add, atomic_load, atomic_store, fence

ctypedef struct Slot:
    int64_t stamp  # The record's position plus one once it is whole, and 0 while it is being written.
    Record record


cdef class EventRing:
    def __cinit__(self, int64_t capacity):
        self.capacity = max(capacity, 1)
        self.slots = calloc(self.capacity, sizeof(Slot))
        if not self.slots:
            raise MemoryError

    def __dealloc__(self):
        free(self.slots)

    cdef void put(self, Record record) noexcept nogil:
        cdef int64_t position = atomic_add(&self.head, 1)
        cdef Slot* slot = <Slot*>self.slots + position % self.capacity
        atomic_store(&slot.stamp, 0)
        fence()
        slot.record = record
        atomic_store(&slot.stamp, position + 1)

    def write(self, int64_t subject, int64_t start, int64_t end, int64_t size, int64_t plan, int64_t context):
        self.put(Record(subject, start, end, size, plan, context))

    @property
    def position(self):
        return atomic_load(&self.head)

    def read(self, int64_t position):
        """(the records from `position` on, the position after them). Overwritten records are left out."""
        cdef int64_t stamp, head = atomic_load(&self.head)
        cdef Slot* slot
        cdef Record record
        records = []
        position = max(position, head - self.capacity)
        while position < head:
            slot = <Slot*>self.slots + position % self.capacity
            stamp = atomic_load(&slot.stamp)
            if stamp <= position:
                break
            record = slot.record
            fence()
            if stamp == position + 1 == atomic_load(&slot.stamp):
                records.append((record.subject, record.start, record.end, record.size, record.plan, record.context))
            position += 1
        return records, position
