"""The arguments that every command, and the inspector, takes."""

import dataclasses
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from armnn_py import example
from armnn_py.backends import DEFAULT_BACKENDS, backend_registry
from armnn_py.cli.terminal import ProgressBar
from armnn_py.errors import BackendError, InputError
from armnn_py.files import ModelFiles
from armnn_py.graph import Network
from armnn_py.inputs import (
    Feed,
    Fit,
    Labels,
    PictureOptions,
    Rest,
    make_feed,
    model_labels,
    read_labels,
    required_inputs,
    resized_inputs,
)
from armnn_py.inspection import Experiment, LoadSettings, QuantizationLoss, quantization_loss
from armnn_py.inspection.comparison import HALF_TOLERANCE, TOLERANCE, Comparison, compare
from armnn_py.inspection.ranges import open_caches
from armnn_py.inspection.replay import InputsOfRun
from armnn_py.model import Model, load
from armnn_py.optimized import OptimizedNetwork
from armnn_py.optimizer import optimize
from armnn_py.origins import model_editions
from armnn_py.parsers import is_tflite_file, parse_with

ALL_CACHES = "caches"
CACHE_HELP = "Keep the prepared network here, so that the next start is faster."
FAST_MATH_HELP = "Let products round their operands to 16 bits, where that is faster."
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]


def _option(panel: str, help: str, metavar: str | None = None, switch: str | None = None) -> Any:
    """Naming a `switch` keeps Typer from adding its opposite, such as --no-bgr."""
    return Option(*filter(None, [switch]), help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


_backend = functools.partial(_option, "Backends")
_input = functools.partial(_option, "Inputs")


@dataclass(frozen=True)
class Options:
    model: Annotated[
        Path | None, Argument(metavar="MODEL", help="An ONNX or TFLite file. Without one, the built-in example.")
    ] = None
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="A picture, .npy or .npz file; NAME=FILE; NAME=NUMBER. Else seeded data."),
    ] = None
    backends: Annotated[list[str] | None, _backend("In order of preference, as in CpuAcc,CpuRef.", "A,B")] = None
    threads: Annotated[int | None, _backend("The default is one for each processor.", "N")] = None
    pin: Annotated[list[str] | None, _backend("Fix layers by name or operator; * matches.", "PATTERN=BACKEND")] = None
    device: Annotated[str | None, _backend("A number from `armnn devices`, or part of a name.", "DEVICE")] = None
    fp16: Annotated[bool, _backend("Use half precision where a backend can.", switch="--fp16")] = False
    fast_math: Annotated[bool, _backend(FAST_MATH_HELP, switch="--fast-math")] = False
    tune: Annotated[bool, _backend("Find the device's best tiles, and keep them.", switch="--tune")] = False
    cache: Annotated[Path | None, _backend(CACHE_HELP, "FOLDER")] = None
    state: Annotated[
        list[str] | None,
        _input("Keep an output inside for an input. The word caches takes every KV cache.", "OUTPUT=INPUT"),
    ] = None
    shape: Annotated[
        list[str] | None, _input("Size an input or a dimension, or resize a TFLite input.", "NAME=1x3x224x224")
    ] = None
    labels: Annotated[Path | None, _input("The names of the classes, one on each line.", "FILE")] = None
    mean: Annotated[str | None, _input("Subtract this from pixels of 0 to 255.", "M[,M,M]")] = None
    std: Annotated[str | None, _input("Then divide by this.", "S[,S,S]")] = None
    bgr: Annotated[bool, _input("Give the channels as blue, green, red.", switch="--bgr")] = False
    fit: Annotated[Fit, _input("How a picture gets the input's proportions. The default is stretch.")] = "stretch"
    rest: Annotated[Rest | None, _input("Fill the inputs that are not given.")] = None
    seed: Annotated[int, Option(help="For made-up inputs.", min=0, metavar="N", rich_help_panel="Inputs")] = 0

    @property
    def path(self) -> Path:
        return self.model or example.MODEL

    def backend_lists(self) -> list[list[str]]:
        """One for each use of --backends."""
        lists = [[id.strip() for id in text.split(",") if id.strip()] for text in self.backends or ()]
        if [] in lists:
            raise InputError(f"--backends takes ids with commas between. Known: {', '.join(backend_registry.ids())}.")
        return lists or [list(DEFAULT_BACKENDS)]

    def backend_list(self) -> list[str]:
        first, *others = self.backend_lists()
        if others:
            raise InputError(f"Give --backends once, with commas: --backends {','.join(self.backends or ())}.")
        return first

    def backend_options(self, backends: Sequence[str], **extras: Any) -> dict[str, dict[str, Any]]:
        """--device and --tune, for the backends that have such options. `extras` go along where they are taken."""
        device = int(self.device) if self.device and self.device.isdecimal() else self.device
        requested = {
            name: value for name, value in (("device", device), ("tune", self.tune or None)) if value is not None
        }
        if not requested:
            return {}
        # The lists of all of a command's --backends count, so that a GPU can be timed beside the CPU.
        listed = {id: _option_names(id) for ids in (backends, *self.backend_lists()) for id in ids}
        for name in requested:
            if not any(name in names for names in listed.values()):
                takers = [id for id in backend_registry.ids() if name in _option_names(id)]
                advice = f"Add {' or '.join(takers)} to --backends" if takers else "See `armnn devices`"
                raise InputError(f"--{name} applies to no available backend among {', '.join(listed)}. {advice}.")
        return {id: {k: v for k, v in (requested | extras).items() if k in listed[id]} for id in backends if listed[id]}

    def parse(self, files: ModelFiles | None = None) -> Network:
        """The network. A TFLite file takes the shapes of --shape even where it declares others."""
        network = parse_with(files or ModelFiles(), self.path)
        if is_tflite_file(self.path) and (shapes := resized_inputs(network, self.shapes)):
            return parse_with(files or ModelFiles(), self.path, shapes=shapes)
        return network

    def state_pairs(self, network: Network) -> dict[str, str]:
        """--state as `armnn_py.load` takes it, for the parsed network."""
        pairs: dict[str, str] = {}
        for text in self.state or ():
            if text == ALL_CACHES:
                if not (caches := open_caches(network)):
                    raise InputError("--state caches finds no output that extends an input. Give --state OUTPUT=INPUT.")
                pairs |= caches
            elif "=" in text:
                named = [name for name in network.outputs if text.startswith(f"{name}=")]
                output = max(named, key=len, default=text.partition("=")[0])
                pairs[output] = text[len(output) + 1 :]
            else:
                raise InputError(f"--state takes OUTPUT=INPUT or the word {ALL_CACHES}, not {text!r}.")
        return pairs

    def load(self, backends: Sequence[str] | None = None, parsed: Network | None = None) -> Model:
        """`parsed` spares parsing the file once more for --state."""
        source = self.parse() if self.shape and is_tflite_file(self.path) else self.path
        state = self.state_pairs(parsed or self.parse()) if self.state else None
        with ProgressBar("Tuning") as progress:
            placing = self._placing(backends, progress=progress)
            model = load(source, threads=self.threads, state=state, cache=self.cache, **placing)
        self._check_precision(model.loaded.optimized)
        return model

    def optimize(self, network: Network, backends: Sequence[str] | None = None, **extras: Any) -> OptimizedNetwork:
        """Layers that no backend takes are no error until the result is loaded, so that it can be shown."""
        if self.cache:
            warnings.warn("--cache changes nothing here: a file is optimised afresh to be explained.", stacklevel=1)
        optimized = optimize(
            network, partial=True, state=self.state_pairs(network) or None, **self._placing(backends, **extras)
        )
        self._check_precision(optimized)
        return optimized

    def _placing(self, backends: Sequence[str] | None, **extras: Any) -> dict[str, Any]:
        """The keywords that `armnn_py.load` and `armnn_py.optimize` share."""
        backends, pins = backends or self.backend_list(), _pairs(self.pin)
        if "" in pins:
            raise InputError(f"--pin takes PATTERN=BACKEND, as in 'Conv*=CpuRef', not {pins['']!r}.")
        options = self.backend_options(backends, **extras)
        precision = {"fp16": self.fp16, "fast_math": self.fast_math}
        return {"backends": backends, "pin": pins, "backend_options": options, **precision}

    def _check_precision(self, optimized: OptimizedNetwork) -> None:
        if self.fp16 and not any(layer.uses_half_precision for layer in optimized.layers):
            names = ",".join(optimized.backends)
            warnings.warn(f"--fp16 changes nothing on {names}: no layer runs in half precision.", stacklevel=1)

    def compare(
        self,
        network: Network,
        tested: OptimizedNetwork,
        inputs: Mapping[str, Any],
        reference: Sequence[str],
        progress: Callable[[int, int], None],
        tolerance: float | None = None,
    ) -> Comparison:
        if tolerance is None:
            tolerance = HALF_TOLERANCE if self.fp16 or self.fast_math else TOLERANCE
        keywords: dict[str, Any] = {"threads": self.threads, "backend_options": self.backend_options(reference)}
        return compare(network, tested, inputs, reference, tolerance=tolerance, progress=progress, **keywords)

    def experiment(self, network: Network, backends: Sequence[str], inputs: InputsOfRun) -> Experiment:
        """For trying other settings than these on the parsed network."""
        options = self.backend_options(backend_registry.ids())
        state = self.state_pairs(network)
        settings = LoadSettings(
            tuple(backends), self.threads, _pairs(self.pin), self.fp16, self.fast_math, state, options
        )
        return Experiment(str(self.path), network, settings, inputs)

    def against(
        self, network: Network, original: Path, progress: Callable[[int, int], None]
    ) -> tuple[list[Feed], QuantizationLoss]:
        """Hold the parsed network to the file that it was quantised from, which decides how the inputs are read."""
        theirs = dataclasses.replace(self, model=original, state=None)
        parsed, files = theirs.parse(), self.inputs or []
        in_turn = len(files) > 1 and len(required_inputs(parsed)) == 1
        readings = [dataclasses.replace(theirs, inputs=[file]) for file in files] if in_turn else [theirs]
        feeds, backends = [each.feed(parsed) for each in readings], self.backend_list()
        loader = functools.partial(
            load, backends=backends, threads=self.threads, backend_options=self.backend_options(backends), cache=False
        )
        return feeds, quantization_loss(network, parsed, [feed.arrays for feed in feeds], loader, progress)

    @property
    def shapes(self) -> dict[str, str]:
        return _pairs(self.shape)

    @property
    def pictures(self) -> PictureOptions:
        return PictureOptions(self.mean, self.std, self.bgr, self.fit)

    def feed(self, network: Network) -> Feed:
        arguments = self.inputs or ([] if self.model else [str(example.PICTURE)])
        kept = self.state_pairs(network).values()
        return make_feed(network, arguments, self.shapes, self.pictures, self.seed, self.rest, kept)

    def input_files(self) -> Iterator[Path]:
        """The labels and the inputs. Names and paths may both have an equals sign, so every reading counts."""
        if self.labels:
            yield self.labels
        for argument in self.inputs or ():
            parts = argument.split("=")
            endings = ("=".join(parts[start:]) for start in range(len(parts)))
            yield from map(Path, filter(os.path.isfile, endings))

    def files(self) -> Iterator[Path]:
        """All that a command reads."""
        yield from self.input_files()
        yield from (edition.path for edition in model_editions(self.path))

    def class_labels(self, network: Network) -> Labels | None:
        return read_labels(self.labels) if self.labels else model_labels(network)


def takes_options(command: Callable[..., None]) -> Callable[..., None]:
    """For Typer: spell a command's first parameter, an `Options`, out as its fields."""
    names = [field.name for field in dataclasses.fields(Options)]
    own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
    parameters = [*inspect.signature(Options).parameters.values(), *own]

    @functools.wraps(command)
    def spelled_out(**values: Any) -> None:
        command(Options(**{name: values.pop(name) for name in names}), **values)

    spelled_out.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spelled_out.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spelled_out


def _pairs(texts: Sequence[str] | None) -> dict[str, str]:
    return dict(text.rpartition("=")[::2] for text in texts or ())


def _option_names(id: str) -> frozenset[str]:
    try:
        return backend_registry.create(id).option_names
    except BackendError:
        return frozenset()
