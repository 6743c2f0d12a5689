"""A file's signatures: the functions that it offers, each with names of its own for its inputs and outputs."""

import warnings
from dataclasses import dataclass

from armnn_py.errors import InputError
from armnn_py.parsers.tflite.flatbuffer import Table, Tables
from armnn_py.parsers.tflite.schema import ModelField, SignatureField


@dataclass(frozen=True, slots=True)
class Signature:
    subgraph: int
    inputs: dict[str, int]
    """Indices of the subgraph's tensors, as are `outputs`."""
    outputs: dict[str, int]


def chosen_signature(model: Table, name: str | None) -> Signature | None:
    """Without a name there is none, and the model is the first subgraph."""
    tables = {table.text(SignatureField.KEY): table for table in model.tables(ModelField.SIGNATURES)}
    listed = ", ".join(map(repr, tables)) or "none"
    if name is None:
        if len(tables) > 1:
            cure = "load(parse(file, signature=name)) chooses one"
            warnings.warn(f"The model has the signatures {listed}, and only the first is used. {cure}.", stacklevel=2)
        return None
    if name not in tables:
        raise InputError(f"The model has no signature {name!r}. It has {listed}.")
    inputs, outputs = (_indices(tables[name].tables(side)) for side in (SignatureField.INPUTS, SignatureField.OUTPUTS))
    return Signature(tables[name].scalar(SignatureField.SUBGRAPH, "I"), inputs, outputs)


def _indices(entries: Tables) -> dict[str, int]:
    return {entry.text(0): entry.scalar(1, "I") for entry in entries}
