"""OpenVINO with its telemetry off. Workers import it from here and nowhere else."""

import os
import sys

# Importing the model converter sends a usage event and writes ~/intel. A None entry makes an
# import fail, which OpenVINO takes as "not installed".
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
from openvino import opset8 as ops  # noqa: E402
from openvino.preprocess import PrePostProcessor  # noqa: E402

__all__ = ["PrePostProcessor", "ops", "ov"]
