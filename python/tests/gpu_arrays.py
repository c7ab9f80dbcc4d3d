"""GPU arrays for tests, without a GPU array library."""

import ctypes
import os

import numpy as np
import pytest

requires_gpu = pytest.mark.skipif(not os.environ.get("BOTRYS_REQUIRE_GPU"), reason="it needs a GPU")


def load_cuda_runtime():
    """The runtime that the CUDA module has loaded."""
    with open("/proc/self/maps") as maps:
        return ctypes.CDLL(next(line.split()[-1] for line in maps if "libcudart" in line))


def get_tensor_address(capsule):
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype, get_pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return get_pointer(capsule, b"dltensor")


class OnGpu:
    """NumPy's DLPack capsule, pointed at a copy in GPU memory."""

    def __init__(self, array, is_managed=False):
        self.array, self.shape, self.memory = array, array.shape, ctypes.c_void_p()
        runtime, byte_count = load_cuda_runtime(), ctypes.c_size_t(array.nbytes)
        self.device_type = 13 if is_managed else 2
        if is_managed:
            assert runtime.cudaMallocManaged(ctypes.byref(self.memory), byte_count, 1) == 0
        else:
            assert runtime.cudaMalloc(ctypes.byref(self.memory), byte_count) == 0
        assert runtime.cudaMemcpy(self.memory, ctypes.c_void_p(array.ctypes.data), byte_count, 1) == 0

    def __len__(self):
        return len(self.array)

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, stream):
        capsule = self.array.__dlpack__()
        tensor = get_tensor_address(capsule)
        ctypes.c_void_p.from_address(tensor).value = self.memory.value
        ctypes.c_int32.from_address(tensor + 8).value = self.device_type
        return capsule


def download_array(array, dtype):
    """Copies a contiguous DLPack array from the GPU, and checks the capsule's device and element size."""
    result, capsule = np.empty(array.shape, dtype), array.__dlpack__(stream=None)
    tensor = get_tensor_address(capsule)
    assert array.__dlpack_device__() == (ctypes.c_int32.from_address(tensor + 8).value, 0) == (2, 0)
    assert ctypes.c_uint8.from_address(tensor + 21).value == 8 * result.itemsize
    source, byte_count = ctypes.c_void_p.from_address(tensor), ctypes.c_size_t(result.nbytes)
    assert load_cuda_runtime().cudaMemcpy(ctypes.c_void_p(result.ctypes.data), source, byte_count, 2) == 0
    return result
