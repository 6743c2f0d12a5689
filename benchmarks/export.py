"""Make one of the large models: `export.py NAME FILE`. Needs the `export` extra. A decoder's FILE is a folder.

A "seeded" model has the published architecture and random weights, scaled so that activations keep a realistic size.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

PICTURE = (1, 3, 224, 224)
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x)[0]


class DecodeStep(nn.Module):
    """GPT-2 on some new tokens, with each block's keys and values passed in and out."""

    def __init__(self) -> None:
        super().__init__()
        self.gpt = transformers.GPT2Model.from_pretrained("distilbert/distilgpt2")

    def forward(self, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        seen, new = past[0].shape[2], ids.shape[1]
        positions = torch.arange(seen, seen + new)
        hidden = torch.arange(seen + new)[None] > positions[:, None]
        x, present = self.gpt.wte(ids) + self.gpt.wpe(positions), []
        for block, keys, values in zip(self.gpt.h, past[::2], past[1::2], strict=True):
            projections = block.attn.c_attn(block.ln_1(x)).split(768, 2)
            q, k, v = (part.reshape(1, new, 12, 64).transpose(1, 2) for part in projections)
            present += torch.cat([keys, k], 2), torch.cat([values, v], 2)
            weights = (q @ present[-2].transpose(2, 3) / 8).masked_fill(hidden, -torch.inf).softmax(-1)
            x = x + block.attn.c_proj((weights @ present[-1]).transpose(1, 2).reshape(1, new, 768))
            x = x + block.mlp(block.ln_2(x))
        return self.gpt.ln_f(x[:, -1]) @ self.gpt.wte.weight.T, *present


def export(model: nn.Module, path: str, inputs: dict[str, Tensor], open_axes: dict | None) -> None:
    """Without open axes, by PyTorch's newer exporter. Both are in use, and they write different graphs."""
    options = {"opset_version": 17, "dynamic_axes": open_axes} if open_axes else {"external_data": False}
    example, names = tuple(inputs.values()), list(inputs)
    torch.onnx.export(model.eval(), example, path, input_names=names, dynamo=not open_axes, **options)


def classifier(model: nn.Module, path: str) -> None:
    export(FirstOutput(model), path, {"input": torch.zeros(PICTURE)}, {"input": {0: "batch"}})


def fixed(model: nn.Module, path: str, shape: tuple[int, ...]) -> None:
    export(FirstOutput(model), path, {"input": torch.zeros(shape)}, None)


def seeded(family: str, **settings: object) -> nn.Module:
    """A classifier with random weights whose batch-norm statistics match its own activations."""
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(num_labels=1000, **settings)
    model = getattr(transformers, f"{family}ForImageClassification")(config)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.5, 1.0)
            nn.init.uniform_(module.bias, 0.0, 1.0)
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(8, *PICTURE[1:]))
    return model


def untrained(model_class: str, config_class: str, path: str, shape: tuple[int, ...], **settings: object) -> None:
    """A model of transformers with its own initial weights."""
    torch.manual_seed(0)
    model = getattr(transformers, model_class)(getattr(transformers, config_class)(**settings))
    export(FirstOutput(model), path, {"input": torch.zeros(shape)}, {"input": {}})


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def resnext(path: str) -> None:
    """ResNeXt-50 32x4d, without its classifier."""
    torch.manual_seed(0)
    layers, channels = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, strides in ((128, [1] * 3), (256, [2, 1, 1, 1]), (512, [2, *[1] * 5]), (1024, [2, 1, 1])):
        for stride in strides:
            grouped, wide = nn.Conv2d(width, width, 3, stride, 1, groups=32), 2 * width
            branch = nn.Sequential(
                nn.Conv2d(channels, width, 1), nn.ReLU(), grouped, nn.ReLU(), nn.Conv2d(width, wide, 1)
            )
            layers += Residual(branch, None if channels == wide else nn.Conv2d(channels, wide, 1, stride)), nn.ReLU()
            channels = wide
    export(nn.Sequential(*layers), path, {"input": torch.zeros(PICTURE)}, {"input": {0: "batch"}})


def image_decoder(path: str) -> None:
    """A narrow one in the manner of Stable Diffusion's, with a group normalisation before each convolution."""

    def step(channels: int, outputs: int) -> nn.Module:
        norm = nn.GroupNorm(16, channels)
        nn.init.uniform_(norm.weight, 0.5, 1.0)
        nn.init.uniform_(norm.bias, -0.5, 0.5)
        return nn.Sequential(norm, nn.SiLU(), nn.Conv2d(channels, outputs, 3, padding=1))

    torch.manual_seed(0)
    layers: list[nn.Module] = [nn.Conv2d(4, 128, 3, padding=1)]
    for channels in (128, 64):
        block = Residual(nn.Sequential(step(channels, channels), step(channels, channels)))
        layers += block, nn.Upsample(scale_factor=2), step(channels, channels // 2)
    export(nn.Sequential(*layers, step(32, 3)), path, {"input": torch.zeros(1, 4, 48, 48)}, {"input": {0: "batch"}})


def gpt2_step(path: str) -> None:
    past = {f"past_{index}": torch.zeros(1, 12, 5, 64) for index in range(12)}
    open_axes = {"ids": {1: "new"}} | {name: {2: "seen"} for name in past}
    export(DecodeStep(), path, {"ids": torch.zeros(1, 2, dtype=torch.int64), **past}, open_axes)


def smol(folder: str, precision: str) -> None:
    """SmolLM2-135M, by onnxruntime-genai's model builder."""
    files = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    with tempfile.TemporaryDirectory() as source:
        for file in files:
            shutil.copyfile(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", file), Path(source, file))
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu", "-p", precision]
        subprocess.run([*builder, "-i", source, "-o", folder, "-c", Path(source, "cache")], check=True)


def whisper_decoder(folder: str, file: str) -> None:
    Path(folder).mkdir(exist_ok=True)
    shutil.copyfile(hf_hub_download("Xenova/whisper-tiny", f"onnx/{file}"), Path(folder, "model.onnx"))


RECIPES: dict[str, Callable[[str], object]] = {
    "resnet50": lambda path: classifier(
        transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50"), path
    ),
    "resnet18_seeded": lambda path: classifier(
        seeded("ResNet", layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]), path
    ),
    "mobilenet_v2_seeded": lambda path: classifier(seeded("MobileNetV2", tf_padding=False), path),
    "convnext_tiny_seeded": lambda path: classifier(seeded("ConvNext", layer_scale_init_value=0.3), path),
    "dinov2_small": lambda path: fixed(
        transformers.Dinov2Model.from_pretrained("facebook/dinov2-small"), path, PICTURE
    ),
    "whisper_tiny_encoder": lambda path: fixed(
        transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, path, (1, 80, 3000)
    ),
    "efficientnet_b0_seeded": lambda path: classifier(
        seeded("EfficientNet", width_coefficient=1.0, depth_coefficient=1.0, hidden_dim=1280, image_size=224), path
    ),
    "regnet_x_seeded": lambda path: classifier(
        seeded("RegNet", layer_type="x", depths=[2, 4, 10, 2], hidden_sizes=[72, 168, 408, 912], groups_width=24), path
    ),
    "resnext50_seeded": resnext,
    "image_decoder_seeded": image_decoder,
    "swin_tiny_seeded": lambda path: untrained("SwinModel", "SwinConfig", path, PICTURE),
    "segformer_b0_seeded": lambda path: untrained(
        "SegformerForSemanticSegmentation", "SegformerConfig", path, (1, 3, 512, 512), num_labels=19
    ),
    "wav2vec2_seeded": lambda path: untrained("Wav2Vec2Model", "Wav2Vec2Config", path, (1, 48000), num_hidden_layers=3),
    "hifigan_seeded": lambda path: untrained(
        "SpeechT5HifiGan", "SpeechT5HifiGanConfig", path, (1, 60, 80), upsample_initial_channel=256
    ),
    "minilm": lambda path: shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), path),
    "minilm_int8": lambda path: shutil.copyfile(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), path),
    "gpt2_step": gpt2_step,
    "smol_4bit": lambda folder: smol(folder, "int4"),
    "smol_float": lambda folder: smol(folder, "fp32"),
    "whisper_float": lambda folder: whisper_decoder(folder, "decoder_model_merged.onnx"),
    "whisper_int8": lambda folder: whisper_decoder(folder, "decoder_model_merged_quantized.onnx"),
    "piper_tts": lambda path: shutil.copyfile(hf_hub_download(*PIPER), path),
}

if __name__ == "__main__":
    RECIPES[sys.argv[1]](sys.argv[2])
