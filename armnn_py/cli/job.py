"""A folder job: what is to be done with each file, and doing it, here or on a cluster's worker."""

import hashlib
import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from armnn_py.cli import documents
from armnn_py.cli.options import Options
from armnn_py.errors import InputError, ParseError, RunError
from armnn_py.inputs import Detail, OptionError, summarize


@dataclass(frozen=True)
class Job:
    options: Options
    """Its inputs are those that go with every file."""
    folder: Path
    detail: Detail

    def files(self) -> list[str]:
        """Relative to the folder, in order, from the folders inside it too. Hidden ones are left out."""

        def fail(fault: OSError) -> None:
            raise fault

        paths = []
        for parent, folders, names in os.walk(self.folder, onerror=fail):
            folders[:] = [name for name in folders if not name.startswith(".")]
            paths += [Path(parent, name) for name in names if not name.startswith(".")]
        return sorted(path.relative_to(self.folder).as_posix() for path in paths)

    def fingerprint(self) -> str:
        """Of all that gives the results their meaning. Backends and threads may change between attempts.

        It is part of the journal's format: if it is made in another way, no earlier job can resume.
        """
        options = self.options
        facts = [
            [_digest(path) for path in (options.path, options.labels) if path],
            [self.folder, options.inputs, options.shapes, options.fp16],
            [options.mean, options.std, options.bgr, options.fit],
            [self.detail.top, self.detail.all_values],
        ]
        return hashlib.sha256(documents.to_json(facts).encode()).hexdigest()[:16]


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as fault:
        raise ParseError(f"Cannot read {str(path)!r}: {fault.strerror}.") from fault


class Worker:
    """Holds the loaded model. Any number of threads may call it."""

    def __init__(self, job: Job) -> None:
        if not job.folder.is_dir():
            raise InputError(f"There is no folder {str(job.folder)!r}.")
        self._job, self.model = job, job.options.load()
        self._network = self.model.loaded.optimized.network
        self._labels = job.options.class_labels(self._network)

    def __call__(self, name: str) -> dict[str, Any]:
        """The file's result or its error. A fault that is not the file's is raised, and so ends the job."""
        options, path = self._job.options, self._job.folder / name
        if not path.is_file():
            return {"file": name, "error": "It is not a regular file."}
        try:
            feed = replace(options, inputs=[str(path), *(options.inputs or ())]).feed(self._network)
            with self.model.loaded.state.lock if self._network.state else nullcontext():
                self.model.reset_state()
                outputs = self.model.run(feed.arrays)
        except OptionError:
            raise
        except (InputError, RunError) as fault:
            return {"file": name, "error": str(fault)}
        summaries = summarize(outputs, self.model.outputs, self._labels, self._job.detail)
        return {"file": name, "outputs": documents.outputs(summaries)}
