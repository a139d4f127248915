"""The CUDA device of the tests: the emulator or, with `--gpu`, the machine's first GPU."""

import ctypes
import fcntl
import os
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from unittest import mock

WITHOUT_GPU_KERNEL = {"DFT", "Det", "NonMaxSuppression", "RoiAlign", "STFT", "Unique"}
WITHOUT_GPU_KERNEL |= {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike"}
WITHOUT_GPU_KERNEL |= {"RandomUniform", "RandomUniformLike", "MaxRoiPool"}


class Emulator:
    """Runs the generated kernels on the CPU."""

    is_real = False
    target = "cuda"
    description = "the emulator, not on a GPU"

    def __init__(self, build):
        self._path = build / "lib" / "libom2_cuda_emulator.so"
        self.environment = {
            "OM2_NVCC": str(Path(__file__).parent / "cuda" / "emulator" / "nvcc"),
            "OM2_CUDA_LIBRARY": str(self._path),
        }

    def prepare(self):
        assert self._path.exists(), f"{self._path} is missing: run `cmake --build --preset dev`"

    def bytes_in_use(self):
        return self._count("om2_emulated_bytes_in_use")

    def replays(self):
        """How many recordings have been replayed in this process."""
        return self._count("om2_emulated_replays")

    @contextmanager
    def nearly_full(self, left):
        with mock.patch.dict(os.environ, OM2_EMULATED_BYTES=str(self.bytes_in_use() + left)):
            yield

    def _count(self, name):
        function = getattr(ctypes.CDLL(str(self._path)), name)
        function.restype = ctypes.c_int64
        return function()

    @contextmanager
    def turn(self, alone):
        """Each process has an emulator of its own, so nobody waits."""
        yield


class Gpu:
    """Asks the driver, so that what it says does not depend on om2."""

    is_real = True
    description = "a real GPU"
    _MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*

    def __init__(self, build):
        self._build = build
        self.environment = {}

    def prepare(self):
        self._call("cuInit", 0)
        capability = [ctypes.c_int(), ctypes.c_int()]
        for part, attribute in zip(capability, (self._MAJOR, self._MINOR), strict=True):
            self._call("cuDeviceGetAttribute", ctypes.byref(part), attribute, 0)
        self.target = f"cuda-sm{capability[0].value}{capability[1].value}"

    def bytes_in_use(self):
        """By all processes, so a test that compares two readings must be marked `alone`."""
        free, total = self._memory()
        return total - free

    @contextmanager
    def nearly_full(self, left):
        """Holds all of the GPU's free memory but about `left` bytes. Needs the mark `alone`."""
        held, size = [], 1 << 36
        try:
            while size >= 1 << 21:
                address = ctypes.c_uint64()
                fits = self._memory()[0] - size >= left
                allocate = self._driver.cuMemAlloc_v2
                if fits and allocate(ctypes.byref(address), ctypes.c_size_t(size)) == 0:
                    held.append(address)
                else:
                    size //= 2
            yield
        finally:
            for address in held:
                self._call("cuMemFree_v2", address)

    @contextmanager
    def turn(self, alone):
        """Shares the GPU with the other workers, or keeps them off it."""
        with open(self._build / "gpu-users.lock", "w") as users:
            # Whoever waits to be alone holds the door, so that no newcomer gets in before it.
            with open(self._build / "gpu-door.lock", "w") as door:
                fcntl.flock(door, fcntl.LOCK_EX)
                fcntl.flock(users, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            try:
                yield
            finally:
                fcntl.flock(users, fcntl.LOCK_UN)  # A forked child may have the file open too.

    def _memory(self):
        self._call("cuCtxSetCurrent", self._context)
        self._call("cuCtxSynchronize")
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value, total.value

    @cached_property
    def _context(self):
        context = ctypes.c_void_p()
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        return context

    @cached_property
    def _driver(self):
        return ctypes.CDLL("libcuda.so.1")

    def _call(self, name, *arguments):
        status = getattr(self._driver, name)(*arguments)
        assert status == 0, f"{name} failed with CUresult {status} in process {os.getpid()}"
