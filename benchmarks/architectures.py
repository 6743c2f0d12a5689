"""Export small seeded transformers with both of PyTorch's exporters, and hold armnn_py to ONNX Runtime on them.

python benchmarks/architectures.py export FOLDER     (needs torch, transformers and onnxscript)
python benchmarks/architectures.py check FOLDER [BACKENDS]     (needs armnn_py and onnxruntime)
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

_TEXT = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("text", _TEXT | {"num_key_value_heads": 2, "use_cache": False}),
    "bart": (
        "text pair",
        {"vocab_size": 128, "d_model": 64, "encoder_layers": 2, "decoder_layers": 2, "use_cache": False},
    ),
    "t5": ("text pair", {"vocab_size": 128, "d_model": 64, "d_kv": 16, "num_layers": 2, "use_cache": False}),
    "deberta-v2": ("text", _TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}),
    "swin": ("picture", {"image_size": 64, "embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}),
    "segformer": ("picture", {"hidden_sizes": [16, 32, 40, 64], "depths": [1, 1, 1, 1]}),
    "wav2vec2": ("sound", _TEXT | {"conv_dim": [32] * 7, "num_conv_pos_embeddings": 16}),
}
_SPELLED_OUT = ("swin", "t5")  # The newer exporter fails on their fused attention.
TOLERANCE = 1e-4  # Of the output's largest value.


def inputs_for(kind: str, batch: int, length: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(length)
    if kind == "picture":
        return {"pixel_values": random.standard_normal((batch, 3, 64, 64), np.float32)}
    if kind == "sound":
        return {"input_values": random.standard_normal((batch, 400 * length), np.float32)}
    ids = random.integers(3, 128, (batch, length))
    feeds = {
        "input_ids": ids,
        "attention_mask": (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64),
    }
    return feeds | {"decoder_input_ids": ids[:, ::-1].copy()} if kind == "text pair" else feeds


def export(folder: Path) -> None:
    import torch
    from transformers import AutoConfig, AutoModel

    class Positional(torch.nn.Module):
        def __init__(self, model: Any, names: list[str]) -> None:
            super().__init__()
            self.model, self.names = model, names

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(self.names, inputs, strict=True))).last_hidden_state

    folder.mkdir(parents=True, exist_ok=True)
    for name, (kind, settings) in ARCHITECTURES.items():
        torch.manual_seed(0)
        feeds = inputs_for(kind, 2, 12)
        attention = "eager" if name in _SPELLED_OUT else None
        model = AutoModel.from_config(AutoConfig.for_model(name, **settings), attn_implementation=attention)
        model = Positional(model, list(feeds)).eval()
        arguments, axes = tuple(map(torch.from_numpy, feeds.values())), [0] if kind == "picture" else [0, 1]
        shapes = (tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for _ in feeds),)
        exporters: dict[str, dict[str, Any]] = {
            "torchscript": {"dynamo": False, "opset_version": 17, "dynamic_axes": dict.fromkeys(feeds, axes)},
            "dynamo": {"dynamo": True, "dynamic_shapes": shapes},
            "dynamo_opset23": {"dynamo": True, "dynamic_shapes": shapes, "opset_version": 23},
        }
        for exporter, options in exporters.items():
            path = folder / f"{name}.{exporter}.onnx"
            if not path.exists():
                torch.onnx.export(model, arguments, path, input_names=list(feeds), verbose=False, **options)


def check(folder: Path, backends: str = "CpuAcc,CpuRef") -> bool:
    import onnxruntime

    import armnn_py

    errors = []
    for path in sorted(folder.glob("*.onnx")):
        # ONNX Runtime refuses the exported RotaryEmbedding beyond batch 1, so opset 23 is held to its older twin.
        peer = onnxruntime.InferenceSession(path.with_name(path.name.replace("_opset23", "")))
        kind = ARCHITECTURES[path.name.split(".")[0]][0]
        with armnn_py.load(path, backends.split(",")) as model:
            for batch, length in ((2, 12), (3, 19), (1, 5)):
                feeds = inputs_for(kind, batch, length)
                (expected,), (got,) = peer.run(None, feeds), model.run(feeds).values()
                errors.append(
                    np.abs(got - expected).max() / np.abs(expected).max() if got.shape == expected.shape else np.inf
                )
            print(f"{path.name:34} {len(model.layers):4} layers, largest error {np.max(errors[-3:]):.1e}")
    return bool(errors) and bool(np.max(errors) <= TOLERANCE)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("export", "check"):
        sys.exit(__doc__)
    if sys.argv[1] == "export":
        export(Path(sys.argv[2]))
    else:
        sys.exit(not check(Path(sys.argv[2]), *sys.argv[3:]))
