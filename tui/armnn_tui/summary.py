"""The lines above and below every view: what is running and on what, and the figures now and before."""

from collections import Counter

from rich.text import Text

from armnn_py.cli.text import counted, duration, plain, size
from armnn_py.inspection import Placement
from armnn_py.optimizer.edges import EdgeStrategy
from armnn_tui.session import Status
from armnn_tui.text import brief, fitted, guessed
from armnn_tui.themes import Palette
from armnn_tui.watch import Snapshot


def title_line(title: str, snapshot: Snapshot | None, status: Status, colours: Palette, width: int) -> Text:
    left = Text.assemble((" armnn ", f"bold reverse {colours.accent}"), " ", (plain(title), "bold"))
    right = Text.assemble(" ", _state(snapshot, status, colours), " ")
    if snapshot:
        if snapshot.watch.title != title:
            left.append(f" › {plain(snapshot.watch.title)}", "bold")
        inputs = "  " + ", ".join(map(brief, snapshot.placement.inputs[:3]))
        results = snapshot.watch.results
        best = [each.top[0][0] for each in results if each.top and (len(results) == 1 or each.top[0][0].label)]
        result = f" → {guessed(best[0])}" if best else ""
        if left.cell_len + len(inputs + result) + right.cell_len <= width:
            left.append(inputs, colours.muted)
        left.append(result, colours.good)
    return fitted(left, width - right.cell_len) + right


def _state(snapshot: Snapshot | None, status: Status, colours: Palette) -> Text:
    if status.halt:
        layers = list(status.snapshots[status.halt[0]].layers)
        position = (
            f" after layer {layers.index(status.halt[1]) + 1} of {len(layers)}" if status.halt[1] in layers else ""
        )
        return Text(f"‖ paused{position}", f"bold {colours.notice}")
    if status.task:
        return Text(f"◌ {status.task}…", colours.accent)
    if status.paused:
        return Text("‖ pausing" if status.busy else "‖ paused", f"bold {colours.notice}")
    if snapshot and (blocked := snapshot.placement.blocked):
        return Text(f"✗ cannot run: {counted(len(blocked), 'layer')} blocked", f"bold {colours.bad}")
    runs = counted(snapshot.runs if snapshot else 0, "run")
    if status.repeating or status.busy or (status.transcript and status.transcript.exit_code is None):
        return Text(f"▶ running · {runs}", f"bold {colours.good}")
    if status.transcript:
        code = status.transcript.exit_code
        return Text(f"■ ended with code {code}", colours.bad if code else colours.muted)
    return Text(f"■ idle · {runs}", colours.muted)


def backend_counts(placed: Placement, colours: Palette) -> Text:
    counts = Counter(layer.backend for layer in placed.layers)
    ids = [id for id in (*(backend.id for backend in placed.backends), "") if counts[id]]
    return Text(" ").join(colours.badge(id) + Text(f" {counts[id]}", colours.colour(id)) for id in ids)


def device_line(placed: Placement, colours: Palette, width: int) -> Text:
    """Every listed backend in order. Those with layers name their device, as far as there is room, the first first."""
    used = {layer.backend for layer in placed.layers}
    room, parts = width - 1 - sum(len(backend.id) + 5 for backend in placed.backends), []
    for backend in placed.backends:
        device = f" {plain(backend.description)}" * (backend.id in used and room > 12)
        if device and len(device) > room:  # A warning about a device comes at the end.
            device = device[: room // 5] + "…" + device[len(device) - room + room // 5 + 1 :]
        parts.append(Text.assemble(colours.badge(backend.id), (device, colours.muted)))
        room -= len(device)
    return Text(" ") + Text(" › ", colours.muted).join(parts)


def figure_lines(now: Snapshot, before: Snapshot | None, colours: Palette, wide: bool) -> Text:
    """In columns, so that each figure stands under its earlier self."""
    rows = [_figures(snapshot, colours, wide) for snapshot in (before, now) if snapshot]
    if before:
        rows = [[Text(label, colours.muted), *row] for label, row in zip(("before", "now"), rows, strict=True)]
        if before.latency and now.latency:
            ratio = now.latency.p50 / before.latency.p50
            rows[1][1].append(f" ×{ratio:.2g}", colours.good if ratio <= 1 else colours.bad)
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    return Text("\n").join(Text("  ").join(map(fitted, row, widths)) for row in rows)


def _figures(snapshot: Snapshot, colours: Palette, wide: bool) -> list[Text]:
    def figure(name: str, value: str, style: str = "") -> Text:
        return Text.assemble((f"{name} ", colours.muted), (value, style))

    placed, latency = snapshot.placement, snapshot.latency
    copies = len({(edge.tensor, edge.target) for edge in placed.edges if edge.strategy is EdgeStrategy.COPY})
    cells = [
        Text(duration(latency.p50) if latency else "no run", "bold" if latency else colours.muted),
        backend_counts(placed, colours),
        figure("copies", str(copies), colours.notice if copies else ""),
        figure("arena", size(snapshot.arena_bytes)),
    ]
    if wide:
        cells += [
            figure("held", size(sum(snapshot.held.values()))),
            figure("weights", size(snapshot.memory[0].weights if snapshot.memory else None)),
            figure("copied a run", size(snapshot.profile.copied_bytes)),
            figure("input", ", ".join(map(brief, placed.inputs[:2]))),
        ]
    return cells


def latency_title(snapshot: Snapshot) -> str:
    if (found := snapshot.latency) is None:
        return "Latency"
    figures = {"min": found.min, "median": found.p50, "p99": found.p99}
    return f"Latency of the last {counted(found.runs, 'run')}: " + ", ".join(
        f"{k} {duration(v)}" for k, v in figures.items()
    )
