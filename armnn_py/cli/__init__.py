"""The `armnn` command."""


def main() -> None:
    from armnn_py.cli.app import app
    from armnn_py.cli.terminal import run_app

    run_app(app)
