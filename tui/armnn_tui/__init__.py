"""The inspector: `armnn-tui`."""

import sys


def main() -> None:
    from armnn_py.cli.terminal import run_app
    from armnn_tui.command import command, split_arguments

    sys.argv[1:] = split_arguments(sys.argv[1:])
    run_app(command)
