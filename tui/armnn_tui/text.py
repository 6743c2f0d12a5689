"""Short forms for a narrow screen. Whatever comes from a model goes through `plain`, and is never markup."""

from rich.text import Text

from armnn_py.cli.text import counted, duration, plain, size
from armnn_py.inputs import Guess
from armnn_py.inspection import LayerReport, TensorReport

__all__ = [
    "TRANSFERS",
    "brief",
    "counted",
    "duration",
    "ending",
    "fitted",
    "guessed",
    "operation",
    "plain",
    "remarks",
    "size",
]

TRANSFERS = {"MemCopy": "copy", "MemImport": "import"}


def fitted(text: Text, width: int, right: bool = False) -> Text:
    """Exactly `width` cells."""
    if width <= 0:
        return Text()
    text = Text.assemble(text)
    text.truncate(width, overflow="ellipsis")
    text.align("right" if right else "left", width)
    return text


def ending(name: str, width: int) -> str:
    return name if len(name) <= width else "…" + name[len(name) - width + 1 :]


def brief(tensor: TensorReport) -> str:
    """As in f32 1×3×224×224."""
    if not tensor.text.endswith("]"):
        return plain(tensor.text)
    element = tensor.dtype.replace("float", "f").replace("uint", "u").replace("int", "i")
    shape = "?" if tensor.shape is None else "×".join(map(str, tensor.shape))
    return plain(f"{'q' * bool(tensor.quantization)}{element} {shape}".rstrip())


def operation(layer: LayerReport) -> str:
    """The operator, with the chain that is fused into it."""
    epilogue = [layer.attributes["epilogue"]] if "epilogue" in layer.attributes else []
    return ", ".join([layer.attributes.get("chain", layer.op), *epilogue]).replace(", ", "+")


def remarks(layer: LayerReport) -> list[str]:
    """What is out of the ordinary about the way a layer runs."""
    found = {
        "runs in float": layer.in_float,
        "no work": layer.elided,
        "by data": bool(layer.backend) and layer.segment is None,
    }
    return [remark for remark, holds in found.items() if holds]


def guessed(guess: Guess) -> str:
    return f"{plain(guess.label or f'class {guess.index}')} {guess.score:.3g}"
