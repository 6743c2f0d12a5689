"""TFLite files. Importing a family of builtins adds them to the table of translators."""

from typing import Any

from armnn_py.graph import Network
from armnn_py.parsers.tflite import arithmetic, arranging, control, detection, indexing, recurrent, windows  # noqa: F401
from armnn_py.parsers.tflite.flatbuffer import Table
from armnn_py.parsers.tflite.metadata import read_metadata
from armnn_py.parsers.tflite.schema import SubGraphField
from armnn_py.parsers.tflite.subgraph import File, Subgraph


def parse_tflite(data: Any) -> Network:
    """The first subgraph of a file that is given as bytes or a memory map. Its weights are views of `data`."""
    model = Table(memoryview(data).cast("B").toreadonly())
    main = Subgraph(File(model), 0, Network())
    network = main.build()
    network.name, network.metadata = main.table.text(SubGraphField.NAME), read_metadata(model)
    return network
