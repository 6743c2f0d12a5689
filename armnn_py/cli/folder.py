"""`armnn run MODEL FOLDER --output results.jsonl`."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from armnn_py.cli.cluster import on_cluster
from armnn_py.cli.documents import print_json
from armnn_py.cli.job import Job, Worker
from armnn_py.cli.journal import Journal
from armnn_py.cli.options import Options
from armnn_py.cli.terminal import FINDINGS, ProgressBar, complain, say
from armnn_py.cli.text import counted
from armnn_py.errors import InputError
from armnn_py.inputs import Detail

_MOST_ERRORS_SHOWN = 5


def run_folder(options: Options, output: Path | None, detail: Detail, scheduler: str | None, json: bool) -> None:
    if output is None or output.suffix.lower() != ".jsonl":
        raise InputError("The results of a folder go into a file of JSON lines: add --output results.jsonl.")
    job = _job(options, detail)
    own = {path.resolve() for path in (output, options.path, options.labels) if path}
    names = [name for name in job.files() if job.folder / name not in own]
    if not names:
        raise InputError(f"The folder {str(job.folder)!r} has no files.")
    with Journal(output, job.fingerprint()) as journal:
        waiting = [name for name in names if name not in journal.done]
        earlier = len(names) - len(waiting)
        if waiting:
            records = on_cluster(job, waiting, scheduler) if scheduler else _here(Worker(job), waiting)
            with closing(records), ProgressBar("Running") as progress:
                for done, record in enumerate(records, earlier + 1):
                    journal.add(record)
                    progress(done, len(names))
    errors = {name: error for name in names if (error := journal.done[name])}
    if json:
        counts = {"files": len(names), "done_earlier": earlier, "failed": len(errors)}
        print_json({"model": options.path, "output": output, **counts})
    else:
        for name in list(errors)[:_MOST_ERRORS_SHOWN]:
            complain("Warning", f"{name}: {errors[name]}")
        resumed = f", {earlier:,} of them from earlier" * bool(earlier)
        say(f"{output} has the results of {counted(len(names), 'file')}{resumed}; {len(errors):,} failed.")
    if errors:
        raise typer.Exit(FINDINGS)


def _job(options: Options, detail: Detail) -> Job:
    """With absolute paths, since a cluster's workers start in other folders."""
    folder, *others = sorted(options.inputs or (), key=lambda argument: not os.path.isdir(argument))
    constants = []
    for argument in others:
        name, _, value = argument.partition("=")
        if not value:
            raise InputError(f"Give one folder, and any other inputs as NAME=FILE or NAME=NUMBER, not {argument!r}.")
        constants.append(f"{name}={Path(value).resolve()}" if Path(value).exists() else argument)
    labels = options.labels and options.labels.absolute()
    options = replace(options, model=options.path.absolute(), labels=labels, inputs=constants)
    return Job(options, Path(folder).resolve(), detail)


def _here(worker: Worker, names: Sequence[str]) -> Generator[dict[str, Any]]:
    with worker.model:
        yield from map(worker, names)
