"""One job as a self-contained HTML page."""

from collections.abc import Iterable, Sequence
from html import escape

from plotly.graph_objects import Bar, Scatter
from plotly.subplots import make_subplots

from jetbuild.board.history import History
from jetbuild.ui.output import printable
from jetbuild.ui.progress import duration

LISTED_FILES = 15
HEAD = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% } th { text-align: left }
td, th { padding: .15rem .8rem .15rem 0; border-bottom: 1px solid #ddd; overflow-wrap: anywhere }
td:not(:last-child) { white-space: nowrap } pre { background: #fbeeee; padding: 1rem; overflow-x: auto }"""


def page(job: History) -> str:
    status = job.status
    title = _text(f"{job.host}: {status.title}")
    took = duration(_end(job) - status.started)
    memory = f"Memory peaked at {status.peak_memory_mb} of {status.memory_mb} MB."
    parts = [f"<h1>{title}</h1><p>{status.state.capitalize()} after {took}. {memory}</p>"]
    if status.error:
        lines = filter(None, (status.error.cause, status.error.fix, job.diagnosis))
        parts.append("<h2>What went wrong</h2><pre>" + _text("\n\n".join(lines)) + "</pre>")
    parts.append(_charts(job))
    steps = [
        (
            s.name,
            duration((s.ended or _end(job)) - s.started) if s.started else "not run",
            f"{s.title}. {s.note or ''}",
        )
        for s in status.steps
    ]
    parts.append(_table("Steps", ("Step", "Took", "What"), steps))
    for heading, measure in (
        (("Slowest files", "seconds"), ("Hungriest files", "peak_mb")) if job.compiles else ()
    ):
        worst = sorted(job.compiles, key=lambda compile: getattr(compile, measure), reverse=True)[
            :LISTED_FILES
        ]
        parts.append(
            _table(
                heading,
                ("Seconds", "Peak MB", "File"),
                [(f"{c.seconds:.1f}", c.peak_mb, c.file) for c in worst],
            )
        )
    head = f"{HEAD}<title>{title}</title><style>{STYLE}</style>"
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>\n'


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _end(job: History) -> float:
    status = job.status
    return status.ended or max(
        [status.started, *(s.time for s in job.samples), *(s.started or 0 for s in status.steps)]
    )


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th>{column}</th>" for column in columns)
    body = "".join("<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<h2>{heading}</h2><table><tr>{head}</tr>{body}</table>"


def _charts(job: History) -> str:
    status = job.status
    unit, seconds = ("minutes", 60) if _end(job) - status.started > 300 else ("seconds", 1)
    titles = ["Steps", "Running compiles", "Memory and swap (MB)", "Temperature (°C)"]
    figure = make_subplots(
        4, 1, shared_xaxes=True, subplot_titles=titles, row_heights=[3, 2, 3, 2], vertical_spacing=0.06
    )
    spans = [(_text(s.name), s.started, s.ended or _end(job)) for s in status.steps if s.started]
    bars = Bar(
        y=[name for name, _, _ in spans],
        base=[(start - status.started) / seconds for _, start, _ in spans],
        x=[(end - start) / seconds for _, start, end in spans],
        hovertext=[duration(end - start) for _, start, end in spans],
        hoverinfo="y+text",
        marker={"color": "#2a6f97", "line": {"width": 1, "color": "#2a6f97"}},  # a brief step still shows
        orientation="h",
        showlegend=False,
    )
    figure.add_trace(bars, 1, 1)
    times = [(sample.time - status.started) / seconds for sample in job.samples]
    lines = (
        ("compiles", "compiles", 2, "#2a6f97"),
        ("used_mb", "memory", 3, "#38804e"),
        ("swap_mb", "swap", 3, "#d98324"),
        ("celsius", "temperature", 4, "#b23a48"),
    )
    for field, name, row, colour in lines:
        values = [getattr(sample, field) for sample in job.samples]
        figure.add_trace(
            Scatter(x=times, y=values, name=name, mode="lines", line={"color": colour, "width": 1.2}), row, 1
        )
    figure.add_hline(status.memory_mb, row=3, col=1, line_dash="dot", annotation_text="all memory")
    figure.update_yaxes(rangemode="tozero")
    figure.update_yaxes(autorange="reversed", dtick=1, row=1, col=1)
    figure.update_yaxes(dtick=1, row=2, col=1)
    figure.update_xaxes(title_text=unit, row=4, col=1)
    figure.update_layout(
        template="plotly_white", height=820, margin={"t": 40, "l": 70, "r": 10}, legend={"orientation": "h"}
    )
    return str(figure.to_html(include_plotlyjs=True, full_html=False, config={"displaylogo": False}))
