"""Layers that give back their input go: Identity, a Cast to the same type, x * 1, a Slice of everything, and so on."""

from collections.abc import Callable
from operator import attrgetter

from armnn_py.graph import Array, Layer, Replacement, Rewriter, only_for, operator_named
from armnn_py.ops.movement import slice_of
from armnn_py.optimizer.passes.matching import has_quantization, is_ranked


def _is_unit_window(layer: Layer) -> bool:
    attributes = layer.attributes
    return {*attributes["kernel"], *(attributes["strides"] or ())} == {1} and not any(attributes["pads"] or ())


_WHEN_SHAPE_STAYS: dict[str, Callable[[Layer], bool]] = {
    "Cast": lambda _: True,
    "Expand": lambda _: True,
    "Split": lambda layer: len(layer.outputs) == 1,
    "Concat": lambda layer: len(layer.inputs) == 1,
    "Transpose": lambda layer: layer.attributes.get("perm") == tuple(range(layer.output.rank)),
    "Slice": lambda layer: "steps" not in layer.parameters and min(layer.attributes["steps"] or (1,)) > 0,
    "Pad": lambda layer: not layer.parameters and not any(layer.attributes["pads"]),
    "Resize": lambda layer: (
        not layer.parameters
        and layer.attributes["coordinates"] not in ("tf_crop_and_resize", "tf_half_pixel_for_nn")
        and layer.attributes["aspect"] == "stretch"
        and set(layer.attributes["scales"] or (1,)) == {1}
    ),
    "MaxPool": _is_unit_window,
    "AveragePool": _is_unit_window,
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}


@only_for(*_NEUTRAL, *_WHEN_SHAPE_STAYS, when=attrgetter("reshapes"))
def drop_no_op(layer: Layer, rewriter: Rewriter) -> Replacement:
    if layer.op in _NEUTRAL:
        return _drop_neutral(layer)
    if layer.op in ("Concat", "Split") and is_ranked(layer) and (result := _drop_empty_pieces(layer, rewriter)):
        return result
    if not layer.inputs or (x := layer.inputs[0]) is None or x.info != layer.output.info:
        return None
    if layer.op == "Identity":
        return x
    if x.info.shape is None:
        return x if layer.op == "Cast" else None
    test = _WHEN_SHAPE_STAYS.get(layer.op)
    return x if operator_named(layer.op).reshapes or (test and test(layer)) else None


def _is_all(value: Array | None, number: int) -> bool:
    """The first element settles it for nearly every constant."""
    if value is None or not value.size or value.dtype.kind not in "fiu":
        return False
    return bool(value.flat[0] == number and (value == number).all())


def _drop_neutral(layer: Layer) -> Replacement:
    for side in (0, 1) if layer.op in ("Add", "Mul") else (0,):
        x = layer.input(side)
        if _is_all(layer.input(1 - side).value, _NEUTRAL[layer.op]) and x.info == layer.output.info:
            return None if x.info.shape is None or has_quantization(layer) else x
    return None


def _drop_empty_pieces(layer: Layer, rewriter: Rewriter) -> Replacement:
    if (axis := layer.attributes.get("axis")) is None:
        return None
    if layer.op == "Concat":
        parts = [part for part in layer.operands if part.shape[axis] != 0]
        return rewriter.again(layer, parts) if 0 < len(parts) < len(layer.inputs) else None
    x = layer.input(0)
    if sum(piece.shape[axis] != 0 for piece in layer.outputs) != 1 or len(layer.outputs) == 1:
        return None
    nothing = slice_of(x, starts=(0,), ends=(0,), axes=(axis,))
    return [nothing if piece.shape[axis] == 0 else x for piece in layer.outputs]
