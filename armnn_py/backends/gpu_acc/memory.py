"""Device memory: buffers, handles and arenas, and the stream that moves tensors to and from the host."""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from armnn_py._ext.launch import Slot
from armnn_py.backends.gpu_acc.device import Device, cl
from armnn_py.errors import ArmnnError, RunError
from armnn_py.graph import Array, TensorInfo
from armnn_py.memory import MemoryContext, MemoryManager, MemorySource, TensorHandle, TensorHandleFactory

FACTORY_ID = "Arm/Cl/TensorHandleFactory"
_STAGING_BYTES = 32 << 20
_PIECE_BYTES = 1 << 20  # The device fetches one piece while the host copies the next ones.
_COPYING_THREADS = 4  # One core copies at a fraction of the speed of the bus.
_VERDICT_BYTES = 256
_CLOCK_LIFE = 10**10  # Nanoseconds after which the device's clock is compared with the host's again.


class IndexCheck:
    """A word on the device in which one context's kernels leave the number of a layer that met a bad index."""

    _CLEAN = np.int32([2**31 - 1])

    def __init__(self, stream: Stream) -> None:
        self.stream, self.buffer = stream, stream.constant(self._CLEAN)

    def judge(self, found: Array) -> None:
        if (number := int(found.view(np.int32)[0])) != self._CLEAN[0]:
            cl.enqueue_copy(self.stream.queue, self.buffer.memory, self._CLEAN)
            raise RunError(f"{self.stream.checked_layers[number]}: an index is out of range for its axis")


class CheckRequest:
    """The step that follows a launch which checks indices. It has the run's next wait fetch the verdict."""

    timed = False

    def __init__(self, check: IndexCheck, launch: Any) -> None:
        self._check, self.span = check, launch.span

    def __call__(self) -> None:
        self._check.stream.thread.due = self._check


class _PerThread(threading.local):
    due: IndexCheck | None = None


class Stream:
    """One loaded network's in-order queue. Uploads do not wait; a download waits for all that came before."""

    def __init__(self, device: Device) -> None:
        self.device, self.thread = device, _PerThread()
        self.checked_layers: list[str] = []
        self._checks: WeakKeyDictionary[MemoryContext, IndexCheck] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._pinned: Array = np.empty(0, np.uint8)
        self._used, self._sent = 0, list[Any]()
        self._clock = (-_CLOCK_LIFE, 0)

    @cached_property
    def queue(self) -> Any:
        with self.device.calling():
            return cl.CommandQueue(self.device.context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    @cached_property
    def _copiers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_COPYING_THREADS)

    def error(self, status: int) -> ArmnnError:
        return self.device.error(status)

    def allocate(self, size: int) -> Any:
        with self.device.calling():
            return cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, size)

    def constant(self, value: Array) -> DeviceBuffer:
        """A buffer of its own for weights or a table."""
        buffer = DeviceBuffer(self)
        buffer.attach(self.allocate(max(value.nbytes, 1)))
        if value.size:
            with self.device.calling():
                cl.enqueue_copy(self.queue, buffer.memory, np.ascontiguousarray(value))
        return buffer

    def index_check(self, context: MemoryContext) -> IndexCheck:
        return self._checks.get(context) or self._checks.setdefault(context, IndexCheck(self))

    def upload(self, memory: Any, offset: int, data: Array) -> None:
        """Copy bytes to the device. They may change as soon as this returns."""
        with self.device.calling(), self._lock:
            if self.device.shares_memory or len(data) > _STAGING_BYTES:
                cl.enqueue_copy(self.queue, memory, data, dst_offset=offset)
                return
            staged = self._staging(len(data))

            def stage(start: int) -> int:
                staged[start : start + _PIECE_BYTES] = data[start : start + _PIECE_BYTES]
                return start

            starts = range(0, len(data), _PIECE_BYTES)
            for start in (self._copiers.map if len(starts) > _COPYING_THREADS else map)(stage, starts):
                piece = staged[start : start + _PIECE_BYTES]
                # pyopencl waits for a transfer when its event is dropped, so the events stay until the next wait.
                self._sent.append(
                    cl.enqueue_copy(self.queue, memory, piece, dst_offset=offset + start, is_blocking=False)
                )

    def download(self, memory: Any, offset: int, data: Array) -> None:
        with self.device.calling(), self._lock:
            direct = self.device.shares_memory or len(data) > _STAGING_BYTES - _VERDICT_BYTES
            staged = self._staging(_VERDICT_BYTES + (0 if direct else len(data)))
            check, self.thread.due = self.thread.due, None
            if check:
                self._sent.append(cl.enqueue_copy(self.queue, staged[:4], check.buffer.memory, is_blocking=False))
            cl.enqueue_copy(self.queue, data if direct else staged[_VERDICT_BYTES:], memory, src_offset=offset)
            if not direct:
                data[:] = staged[_VERDICT_BYTES:]
            self._used, self._sent = 0, []
            if check:
                check.judge(staged[:4])

    def _staging(self, size: int) -> Array:
        """Pinned bytes that no transfer in flight uses."""
        if self._used + size > len(self._pinned):
            self.queue.finish()
            wanted = min(1 << (self._used + size).bit_length(), _STAGING_BYTES)
            self._used, self._sent = 0, []
            if wanted > len(self._pinned):
                block = cl.Buffer(self.device.context, cl.mem_flags.ALLOC_HOST_PTR, wanted)
                access = cl.map_flags.READ | cl.map_flags.WRITE
                self._pinned, _ = cl.enqueue_map_buffer(self.queue, block, access, 0, (wanted,), np.uint8)
        start = self._used
        self._used += size + -size % 256
        return self._pinned[start : start + size]

    def span(self, event_address: int) -> tuple[int, int]:
        """When a launch started and ended on the device, by the host's clock."""
        if not event_address:
            return (now := time.monotonic_ns()), now
        with self.device.calling():
            event = cl.Event.from_int_ptr(event_address)
            event.wait()
            if time.monotonic_ns() - self._clock[0] > _CLOCK_LIFE:
                (marker := cl.enqueue_marker(self.queue)).wait()
                self._clock = (now := time.monotonic_ns()), now - marker.profile.end
            return event.profile.start + self._clock[1], event.profile.end + self._clock[1]


class DeviceBuffer(Slot):
    def __init__(self, stream: Stream) -> None:
        self.stream, self._imported = stream, False

    def attach(self, memory: Any) -> None:
        """Hold device memory, or import a host array for kernels to read."""
        self.detach()
        if not isinstance(memory, np.ndarray):
            self.hold(memory)
        elif memory.size:
            in_place = memory.__array_interface__["data"][0] % 16 == 0  # Kernels load 16 bytes at a time.
            flags = cl.mem_flags.READ_ONLY | (cl.mem_flags.USE_HOST_PTR if in_place else cl.mem_flags.COPY_HOST_PTR)
            with self.stream.device.calling():
                self.hold(cl.Buffer(self.stream.device.context, flags, hostbuf=memory))
            self._imported = in_place

    def detach(self) -> None:
        if self._imported:  # After a failed run, kernels may still be reading it.
            self._imported = False
            with self.stream.device.calling():
                self.stream.queue.finish()
        self.hold(None)


class DeviceHandle(TensorHandle):
    __slots__ = ("_mapped",)

    def _extent(self) -> int:
        """Bytes from the first element to the end of the last."""
        width = self.shape[-1] if self.shape else 1
        return ((self.size // width - 1) * self.pitch + width) * self.dtype.itemsize

    def map(self) -> Array:
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        stream, access = self.buffer.stream, cl.map_flags.READ | cl.map_flags.WRITE
        with stream.device.calling():
            data, _ = cl.enqueue_map_buffer(
                stream.queue, self.buffer.memory, access, self.offset, (self._extent(),), np.uint8
            )
        self._mapped = data.base
        return np.ndarray(self.shape, self.dtype, data, 0, [stride * self.dtype.itemsize for stride in self.strides])

    def unmap(self) -> None:
        if self.size:
            with self.buffer.stream.device.calling():
                self._mapped.release()

    def write(self, array: Array) -> None:
        if not self.dense or not self.size:
            super().write(array)
        else:
            data = np.ascontiguousarray(array, self.dtype).reshape(self.size).view(np.uint8)
            self.buffer.stream.upload(self.buffer.memory, self.offset, data)

    def read(self, out: Array) -> None:
        if not self.size:
            return
        direct = self.dense and out.flags.c_contiguous and out.dtype == self.dtype
        data = out.reshape(self.size).view(np.uint8) if direct else np.empty(self._extent(), np.uint8)
        self.buffer.stream.download(self.buffer.memory, self.offset, data)
        if not direct:
            out[...] = np.ndarray(self.shape, self.dtype, data, 0, [s * self.dtype.itemsize for s in self.strides])


class DeviceMemoryManager(MemoryManager):
    alignment = 128  # A cache line of most GPUs. Kernels take offsets, so the rules for sub-buffers do not apply.

    def __init__(self, name: str, device: Device) -> None:
        super().__init__(name)
        self.stream, self.max_allocation = Stream(device), device.largest_allocation

    def create_buffer(self) -> DeviceBuffer:
        return DeviceBuffer(self.stream)

    def allocate(self, size: int) -> Any:
        return self.stream.allocate(size)


class DeviceHandleFactory(TensorHandleFactory):
    supports_sub_tensors = True
    supports_in_place_computation = True
    export_flags = MemorySource.NONE

    def __init__(self, manager: DeviceMemoryManager) -> None:
        super().__init__(FACTORY_ID, manager)
        self.import_flags = MemorySource.MALLOC if manager.stream.device.shares_memory else MemorySource.NONE

    def create_tensor_handle(self, info: TensorInfo, layout: str | None = None) -> TensorHandle:
        return DeviceHandle(info, layout)

    def import_tensor_handle(self, source: TensorHandle) -> TensorHandle:
        return DeviceHandle(source.info, source.layout)
