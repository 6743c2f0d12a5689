"""The built-in example: a small network that reads a handwritten digit, and a picture that it was not trained on.

`tools/train_example.py` makes both from "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository, CC BY 4.0). The model's metadata holds its labels and its normalisation.
"""

from pathlib import Path

MODEL = Path(__file__).with_name("digits.onnx")
PICTURE = Path(__file__).with_name("seven.png")
