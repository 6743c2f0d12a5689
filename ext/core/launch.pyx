"""OpenCL launches and uploads as compiled steps. The functions come from the library that pyopencl has loaded."""

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free

from armnn_py._ext.pool cimport ThreadPool
from armnn_py._ext.step cimport Step


cdef extern from * nogil:
    """
    #include <string.h>
    #ifdef __SSE2__
    #include <emmintrin.h>
    #endif
    /* Past the caches where that is possible: a device reads memory faster than it reads a core's dirty lines. */
    static void armnn_stage(char* aligned_target, const char* source, size_t size) {
        size_t done = 0;
    #ifdef __SSE2__
        for (; done + 16 <= size; done += 16)
            _mm_stream_si128((__m128i*)(aligned_target + done), _mm_loadu_si128((const __m128i*)(source + done)));
        _mm_sfence();
    #endif
        memcpy(aligned_target + done, source + done, size - done);
    }
    """
    void stage "armnn_stage"(char* aligned_target, const char* source, size_t size)

ctypedef struct Library:
    void* (*create_kernel)(void*, const char*, int32_t*) noexcept nogil
    int32_t (*release_kernel)(void*) noexcept nogil
    int32_t (*set_argument)(void*, uint32_t, size_t, const void*) noexcept nogil
    int32_t (*enqueue)(void*, void*, uint32_t, size_t*, size_t*, size_t*, uint32_t, void*, void**) noexcept nogil
    int32_t (*write)(void*, void*, uint32_t, size_t, size_t, const void*, uint32_t, void*, void**) noexcept nogil
    int32_t (*release_event)(void*) noexcept nogil
    int32_t (*group_info)(void*, void*, uint32_t, size_t, void*, size_t*) noexcept nogil

FUNCTIONS = (
    "clCreateKernel", "clReleaseKernel", "clSetKernelArg", "clEnqueueNDRangeKernel", "clEnqueueWriteBuffer",
    "clReleaseEvent", "clGetKernelWorkGroupInfo",
)

cdef enum:
    NO_LIBRARY = 1  # OpenCL's own statuses are negative.
    KERNEL_WORK_GROUP_SIZE = 0x11B0
    COPYING_THREADS = 8  # One core copies at a fraction of the speed of the bus.
    PIECE_BYTES = 1 << 17
    ROUND_BYTES = 1 << 22

cdef Library library


def use_library(addresses):
    """Take the address of each of FUNCTIONS. With zeros, every launch fails without entering the driver."""
    for index in range(len(FUNCTIONS)):
        (<uintptr_t*>&library)[index] = addresses[index]


def largest_group(program, bytes name):
    """The most work-items that a kernel allows, or 0. pyopencl's own Kernel needs a sound and writable disk cache."""
    cdef size_t limit = 0
    cdef void* kernel = NULL
    if library.create_kernel:
        kernel = library.create_kernel(<void*><uintptr_t>program.int_ptr, name, NULL)
    if kernel:
        library.group_info(kernel, NULL, KERNEL_WORK_GROUP_SIZE, sizeof(limit), &limit, NULL)
        library.release_kernel(kernel)
    return limit


cdef class Slot:
    """Holds one cl_mem. Launches notice when it is replaced."""

    cdef void* address
    cdef size_t version  # A new cl_mem may have the address of one that was released.
    cdef readonly object memory

    def hold(self, memory):
        self.address = NULL if memory is None else <void*><uintptr_t>memory.int_ptr
        self.memory = memory
        self.version += 1


ctypedef struct Bound:
    void* slot
    size_t version


cdef class Launch(Step):
    """A kernel object of its own, whose arguments are the slots' memory and then the bytes of `values`."""

    cdef void* kernel
    cdef void* queue
    cdef void* event
    cdef Bound* bound
    cdef uint32_t count
    cdef size_t items, group
    cdef object stream
    cdef public bint timed

    def __init__(self, stream, program, bytes name, size_t groups, size_t group, list slots, list values):
        cdef int32_t status = NO_LIBRARY
        cdef bytes value
        self.stream, self.buffers, self.count = stream, slots, len(slots)
        self.queue, self.items, self.group = <void*><uintptr_t>stream.queue.int_ptr, groups * group, group
        self.bound = <Bound*>calloc(self.count + 1, sizeof(Bound))
        if not self.bound:
            raise MemoryError
        for index, slot in enumerate(slots):
            self.bound[index].slot = <void*><Slot?>slot
        if library.create_kernel:
            self.kernel = library.create_kernel(<void*><uintptr_t>program.int_ptr, name, &status)
        for index, value in enumerate(values, self.count):
            status = status or library.set_argument(self.kernel, index, len(value), <char*>value)
        if status:
            raise stream.error(status)

    def __dealloc__(self):
        free(self.bound)
        if self.event and library.release_event:
            library.release_event(self.event)
        if self.kernel and library.release_kernel:
            library.release_kernel(self.kernel)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef uint32_t index
        cdef int32_t status
        cdef Bound* bound
        if not library.enqueue:
            return NO_LIBRARY
        for index in range(self.count):
            bound = &self.bound[index]
            if bound.version != (<Slot>bound.slot).version:
                status = library.set_argument(self.kernel, index, sizeof(void*), &(<Slot>bound.slot).address)
                if status:
                    return status
                bound.version = (<Slot>bound.slot).version
        if self.event:
            library.release_event(self.event)
            self.event = NULL
        return library.enqueue(
            self.queue, self.kernel, 1, NULL, &self.items, &self.group, 0, NULL, &self.event if self.timed else NULL
        )

    def failure(self, int status):
        return str(self.stream.error(status))

    def span(self):
        return self.stream.span(<uintptr_t>self.event)


cdef int never(void* argument) noexcept nogil:
    return 0


cdef class Uploader(Step):
    """Copies through pinned memory in rounds, so that the device fetches one while a few threads copy the next."""

    cdef ThreadPool pool
    cdef const char* source
    cdef char* target
    cdef size_t size

    def __init__(self):
        self.pool = ThreadPool(1)

    def use_threads(self, int threads):
        """Not while an upload is under way."""
        if self.pool.threads != min(threads, <int>COPYING_THREADS):
            self.pool = ThreadPool(min(threads, <int>COPYING_THREADS))

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef size_t start = task * PIECE_BYTES
        stage(self.target + start, self.source + start, min(<size_t>PIECE_BYTES, self.size - start))
        return 0

    def upload(self, queue, memory, size_t offset, const unsigned char[::1] data, unsigned char[::1] pinned):
        """Gives OpenCL's status. `pinned` is aligned to 16 bytes, and stays as it is until the queue has drained."""
        cdef void* cl_queue = <void*><uintptr_t>queue.int_ptr
        cdef void* cl_memory = <void*><uintptr_t>memory.int_ptr
        cdef size_t done = 0, size = min(data.shape[0], pinned.shape[0])
        cdef int status = 0
        with nogil:
            while done < size and not status:
                self.source, self.target = <const char*>&data[done], <char*>&pinned[done]
                self.size = min(<size_t>ROUND_BYTES, size - done)
                self.tasks = (self.size + PIECE_BYTES - 1) // PIECE_BYTES
                if size < ROUND_BYTES // 2:  # Too little to wake threads for.
                    stage(self.target, self.source, self.size)
                else:
                    self.pool.run(<PyObject*>self, never, NULL)
                status = library.write(cl_queue, cl_memory, 0, offset + done, self.size, self.target, 0, NULL, NULL)
                done += self.size
        return status
