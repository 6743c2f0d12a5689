"""Prints the text that the unmodified rapidocr-onnxruntime reads in a picture."""

import sys

from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile  # noqa: F401 (as many programs do)
from rapidocr_onnxruntime import RapidOCR

lines, _ = RapidOCR(det_limit_side_len=160)(sys.argv[1])
for _, text, _ in lines:
    print(text)
