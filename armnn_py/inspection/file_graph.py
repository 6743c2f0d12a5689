"""The graph as the file has it, from the layers that the parser made of each node."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from armnn_py.graph import Layer, Network, Tensor
from armnn_py.graph.network import children
from armnn_py.inspection.layers import LayerReport, Nesting, TensorReport, describe_attributes, describe_tensor
from armnn_py.inspection.placement import Placement
from armnn_py.optimizer.naming import UniqueNames


def file_graph(network: Network) -> Placement:
    """A parsed network with one layer for each of the file's nodes. Nothing in it is placed."""
    names = UniqueNames()
    reports: dict[Tensor, TensorReport] = {}

    def described(tensors: Iterable[Tensor], fallback: str = "") -> tuple[TensorReport, ...]:
        for tensor in (unique := dict.fromkeys(tensors)):
            if tensor not in reports:
                name, storage = names.claim(tensor.name or fallback), "constant" if fixed(tensor) else ""
                reports[tensor] = describe_tensor(name, tensor.info, permutation=tensor.permutation, storage=storage)
        return tuple(reports[tensor] for tensor in unique)

    def fixed(tensor: Tensor) -> bool:
        return tensor.value is not None

    layers: list[LayerReport] = []
    layer_names = UniqueNames()

    def add(network: Network, nesting: Nesting) -> None:
        nodes = [list(group) for _, group in itertools.groupby(network.layers, key=lambda layer: layer.sources[:1])]
        readers = defaultdict[Tensor, set[int]](set, {tensor: {-1} for tensor in network.outputs.values()})
        for index, node in enumerate(nodes):
            for tensor in _operands(node):
                readers[tensor].add(index)
        for index, node in enumerate(nodes):
            source, made = node[0].sources[0], [tensor for layer in node for tensor in layer.outputs]
            main = next((x for x in node if x.op == source.op), max(node, key=lambda x: len(x.attributes)))
            name, read = layer_names.claim(source.name), [t for t in _operands(node) if t not in made]
            report = LayerReport(
                name,
                source.op,
                described([tensor for tensor in read if not fixed(tensor)], f"{name}:input"),
                described(filter(fixed, read), f"{name}:constant"),
                described([tensor for tensor in made if readers[tensor] != {index}], f"{name}:output"),
                describe_attributes(main),
                (source,),
                nesting.parent,
                nesting.branch,
                nesting.depth,
            )
            layers.append(report)
            for branch, child in [pair for layer in node for pair in children(layer).items()]:
                add(child, Nesting(name, branch, nesting.depth + 1))

    inputs = described(network.inputs.values())
    add(network, Nesting())
    return Placement(inputs, described(network.outputs.values()), tuple(layers))


def _operands(node: list[Layer]) -> list[Tensor]:
    return [tensor for layer in node for tensor in layer.operands]
