# Atomics, the clock and threads. Every atomic operation is sequentially consistent.

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from * nogil:
    """
    #define armnn_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
    #define armnn_store(p, v) __atomic_store_n(p, v, __ATOMIC_SEQ_CST)
    #define armnn_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
    #define armnn_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
    #define armnn_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
    #if defined(__x86_64__)
    #define armnn_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define armnn_relax() __asm__ volatile("yield")
    #else
    #define armnn_relax()
    #endif
    """
    int64_t atomic_load "armnn_load"(int64_t*)
    void atomic_store "armnn_store"(int64_t*, int64_t)
    int64_t atomic_add "armnn_add"(int64_t*, int64_t)  # Gives the value before.
    int64_t atomic_swap "armnn_swap"(int64_t*, int64_t)
    void fence "armnn_fence"()
    void relax "armnn_relax"()


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_atfork(void*, void*, void (*)() noexcept nogil)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)


cdef extern from "<sched.h>" nogil:
    int sched_yield()


cdef inline int64_t now() noexcept nogil:
    """Nanoseconds, on the clock of `time.monotonic_ns` on Linux."""
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return <int64_t>time.tv_sec * 1000000000 + time.tv_nsec
