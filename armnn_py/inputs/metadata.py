"""What a model's file says about its inputs and outputs.

A TFLite file's metadata gives "labels", "mean" and "std". An ONNX file may have properties of the same names, with
a label on each line, and with commas between the numbers.
"""

from typing import Any

from armnn_py.graph import Network


def carried(network: Network, key: str) -> Any:
    return network.metadata.get(key) or network.metadata.get("custom", {}).get(key)
