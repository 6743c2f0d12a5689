"""The compiled modules. Their sources are in ext/."""

from importlib.util import find_spec

if find_spec(f"{__name__}.step") is None:
    raise ImportError(
        "armnn_py's compiled modules are not built for this Python. "
        "In the checkout, run `make build` or `pip install -e .`."
    )
