"""Train the built-in example and write it, with a sample picture, into armnn_py/example.

Needs PyTorch, scikit-learn, onnx and Pillow, and about a minute. The data is scikit-learn's copy of "Optical
Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0).
"""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).resolve().parent.parent / "armnn_py" / "example"
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SIDE, MEAN, STD = 16, 177.0, 80.0
HELD_OUT, EPOCHS, BATCH = 360, 14, 32


def unit(inputs: int, outputs: int, kernel: int, *, relu: bool = True, **options: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(outputs), **({"relu": nn.ReLU()} if relu else {})))


class Digits(nn.Module):
    """A stem, a residual block, three concatenated branches and a classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.block1, self.block2 = unit(1, 16, 3), unit(16, 16, 3), unit(16, 16, 3, relu=False)
        self.point, self.wide = unit(16, 16, 1), unit(16, 32, 3)
        self.depthwise, self.mix = unit(16, 16, 5, groups=16), unit(16, 16, 1)
        self.head, self.classifier = unit(64, 48, 3, stride=2), nn.Linear(48, len(LABELS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.stem(x)
        x = nn.functional.max_pool2d(torch.relu(x + self.block2(self.block1(x))), 2)
        x = torch.cat([self.point(x), self.wide(x), self.mix(self.depthwise(x))], 1)
        logits = self.classifier(self.head(x).mean((2, 3)))
        return logits if self.training else logits.softmax(1)


def picture(cells: np.ndarray, side: int) -> Image.Image:
    """Dark ink on white, from 8x8 counts of 0 to 16."""
    return Image.fromarray((255 - cells * 255 / 16).astype(np.uint8)).resize((side, side), Image.Resampling.BILINEAR)


def jittered(x: torch.Tensor) -> torch.Tensor:
    transforms = torch.eye(2, 3) + 0.08 * torch.randn(len(x), 2, 3)
    grid = nn.functional.affine_grid(transforms, list(x.shape), align_corners=False)
    return nn.functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


def trained(x: torch.Tensor, y: torch.Tensor) -> Digits:
    network = Digits()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, EPOCHS * -(-len(x) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(jittered(x[batch])), y[batch]).backward()
            optimizer.step()
            schedule.step()
    return network.eval()


def export(network: Digits, accuracy: float) -> None:
    path = FOLDER / "digits.onnx"
    names = {"input_names": ["image"], "output_names": ["probabilities"]}
    axes = {"image": {0: "batch"}, "probabilities": {0: "batch"}}
    example = (torch.zeros(1, 1, SIDE, SIDE),)
    torch.onnx.export(network, example, path, dynamo=False, do_constant_folding=False, dynamic_axes=axes, **names)
    model = onnx.load(path)
    renamed = {}
    for node in model.graph.node:  # From /stem/conv/Conv to stem.conv, and the same for its result.
        parts = node.name.strip("/").lower().split("/")
        node.name = ".".join(parts[:-1] or parts)
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.output[0] != "probabilities":
            renamed[node.output[0]], node.output[0] = node.name, node.name
    model.graph.name = "digits"
    model.doc_string = (
        f"Reads a handwritten digit; right on {accuracy:.1%} of {HELD_OUT} held-out ones. Trained on Optical "
        "Recognition of Handwritten Digits (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0)."
    )
    onnx.helper.set_model_props(model, {"labels": "\n".join(LABELS), "mean": str(MEAN), "std": str(STD)})
    onnx.checker.check_model(model)
    onnx.save(model, path)
    print(model.doc_string)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    pixels = np.stack([np.asarray(picture(cells, SIDE), np.float32) for cells in digits.images])
    x, y = torch.from_numpy((pixels[:, None] - MEAN) / STD), torch.from_numpy(digits.target)
    network = trained(x[:-HELD_OUT], y[:-HELD_OUT])
    export(network, (network(x[-HELD_OUT:]).argmax(1) == y[-HELD_OUT:]).float().mean().item())
    picture(digits.images[digits.target == LABELS.index("seven")][-1], 64).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
