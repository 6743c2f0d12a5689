"""`armnn compare`."""

from typing import Annotated

import typer

from armnn_py import inspection
from armnn_py.cli.options import Json, Options, takes_options
from armnn_py.cli.printing import print_comparison, print_feed
from armnn_py.cli.text import FINDINGS, ProgressBar, print_json
from armnn_py.errors import InputError
from armnn_py.parsers import parse

_REFERENCE = ["CpuRef"]


@takes_options
def compare(
    options: Options,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, help="The largest own error, as a share of a tensor's largest value: 0.001; fp16: 0.02."),
    ] = None,
    json: Json = False,
) -> None:
    """Hold one backend list to another, layer by layer, and name the first layer that goes wrong.

    Give --backends once to compare with CpuRef, or twice: the second is the reference. A layer's own error is
    measured on the very inputs that it had; the accumulated one includes what it inherited.

    The exit code is 3 if a layer is wrong.
    """
    backends, reference, *others = [*options.backend_lists(), _REFERENCE]
    if len(others) > 1:
        raise InputError("compare takes --backends at most twice: the list to test, then the reference.")
    network = parse(options.path)
    feed = options.feed(network)
    arguments = options.load_arguments(backends + reference)
    arguments["backends"] = backends
    with ProgressBar("Comparing") as progress:
        result = inspection.compare(
            network, feed.arrays, reference=reference, tolerance=tolerance, progress=progress, **arguments
        )
    if json:
        parts = {
            name: getattr(result, name) for name in ("backends", "reference", "tolerance", "first_wrong", "layers")
        }
        print_json({"model": options.path, **parts})
    else:
        print_feed(feed)
        print_comparison(result)
    if result.first_wrong:
        raise typer.Exit(FINDINGS)
