"""The variables that a run keeps for its reruns. They are listed by name, so none is a secret."""

import os
from collections.abc import Mapping

_DEVICES = """
    CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_MPS_PIPE_DIRECTORY NVIDIA_VISIBLE_DEVICES
    HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL HSA_OVERRIDE_GFX_VERSION
    ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY ONEAPI_DEVICE_SELECTOR SYCL_DEVICE_FILTER
    HABANA_VISIBLE_DEVICES HABANA_VISIBLE_MODULES ASCEND_RT_VISIBLE_DEVICES
    NEURON_RT_VISIBLE_CORES TPU_VISIBLE_CHIPS JAX_PLATFORMS GGML_VK_VISIBLE_DEVICES
    MESA_VK_DEVICE_SELECT DRI_PRIME PYOPENCL_CTX POCL_DEVICES RUSTICL_ENABLE
    OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS
"""
_LIBRARIES = """
    LD_LIBRARY_PATH LD_PRELOAD CUDA_HOME CUDA_PATH ROCM_PATH HIP_PATH INTEL_OPENVINO_DIR
    OPENVINO_LIB_PATHS OCL_ICD_VENDORS OCL_ICD_FILENAMES OPENCL_VENDOR_PATH VK_ICD_FILENAMES
    VK_DRIVER_FILES ADSP_LIBRARY_PATH SNPE_ROOT QNN_SDK_ROOT
"""
_INTERPRETER = """
    PATH PYTHONPATH PYTHONHOME PYTHONNOUSERSITE PYTHONUSERBASE VIRTUAL_ENV CONDA_PREFIX
    CONDA_DEFAULT_ENV PYENV_VERSION
"""
KEPT_VARIABLES = tuple(f"{_DEVICES} {_LIBRARIES} {_INTERPRETER}".split())


def kept(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in KEPT_VARIABLES if name in variables}


def restored(stored: Mapping[str, str] | None) -> dict[str, str]:
    """This process's environment with a run's own choices. What was unset then is unset again."""
    if stored is None:
        return dict(os.environ)
    others = {name: value for name, value in os.environ.items() if name not in KEPT_VARIABLES}
    return others | kept(stored)
