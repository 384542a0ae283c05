"""A run as files for other programs and people."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from html import escape
from pathlib import Path

from seqstudio.core.jobs import Monitor, Point
from seqstudio.core.sharing import without_folders
from seqstudio.core.wording import duration, figure
from seqstudio.data.export import Row, to_csv
from seqstudio.layers.engine import import_tensorflow
from seqstudio.training.diagnosis import Diagnosis
from seqstudio.training.runs import Run
from seqstudio.training.studies import Study
from seqstudio.training.task import AnyTrainable
from seqstudio.training.verdicts import verdict_on

_WIDTH, _HEIGHT, _MARGIN, _TICKS = 760, 320, 56, 5
_COLOURS = {"training": "#3452cf", "validation": "#d06a00"}
_STYLE = (
    "body{font:15px system-ui,sans-serif;max-width:800px;margin:2em auto;padding:0 1em;"
    "color:#1c2230}td,th{text-align:left;padding:3px 18px 3px 0;border-bottom:1px solid #dfe3ea}"
    "table{border-collapse:collapse}svg{max-width:100%;font-size:12px}"
)


def metrics_csv(run: Run) -> str:
    """For repeats, which have no curves, the trials."""
    if run.record.kind == "repeats":
        return to_csv(trial_rows(Study.of(run)))
    return to_csv([[field.name for field in fields(Point)], *map(astuple, run.points())])


def trial_rows(study: Study) -> list[Row]:
    keys = list(dict.fromkeys(key for trial in study.trials for key in trial.values))
    scores = list(dict.fromkeys(key for trial in study.trials for key in trial.scores))
    rows = (
        [
            number,
            t.state,
            t.loss,
            round(t.seconds, 1),
            *map(t.values.get, keys),
            *map(t.scores.get, scores),
        ]
        for number, t in enumerate(study.trials, start=1)
    )
    return [["trial", "state", "validation_loss", "seconds", *keys, *scores], *rows]


def write_events(run: Run, folder: Path, monitor: Monitor) -> Path:
    """For TensorBoard, in a subfolder named after the run."""
    import_tensorflow(monitor)
    import tensorflow as tf

    began, v1 = run.record.started.timestamp(), tf.compat.v1
    events = [v1.Event(wall_time=began, file_version="brain.Event:2")]
    for point in run.points():
        values = [v1.Summary.Value(tag=f"loss/{point.curve}", simple_value=point.loss)]
        if point.curve == "training":
            values.append(v1.Summary.Value(tag="learning_rate", simple_value=point.rate))
        summary = v1.Summary(value=values)
        events.append(v1.Event(wall_time=began + point.seconds, step=point.step, summary=summary))
    (own := folder / run.id).mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(own / f"events.out.tfevents.{began:.0f}.seqstudio")) as writer:
        for event in events:
            writer.write(event.SerializeToString())
    return own


def html_report(run: Run, task: AnyTrainable, diagnosis: Diagnosis | None) -> str:
    """One file, with no scripts. It names files, and not their folders."""
    record, points = run.record, run.points()
    facts = [
        ("Task", record.task),
        ("Started", f"{record.started:%Y-%m-%d %H:%M}"),
        ("Status", record.status),
        ("Time", duration(record.seconds)),
        ("Data", f"{', '.join(path.name for path in run.paths)} ({record.data_size})"),
        ("On test data", task.describe_scores(record.scores) or "not scored"),
    ]
    verdict = verdict_on(record.task, record.scores)
    body = [
        f"<h1>{escape(record.name)}</h1>",
        f"<h2>{escape(verdict.heading)}</h2><p>{escape(verdict.reason)}</p>",
        _table(facts),
    ]
    if diagnosis:
        change = diagnosis.change
        advice = escape(f"{change.reason} Suggested: {change.action.lower()}.")
        body.append(f"<h2>{diagnosis.verdict.capitalize()}</h2><p>{advice}</p>")
    if len(points) > 1:
        body.append(f"<h2>Loss</h2>{_chart(points)}")
    if record.kind != "training":
        body.append(f"<h2>Trials</h2>{_table(trial_rows(Study.of(run)))}")
    settings = without_folders(run.recipe().settings)
    body.append(f"<h2>Settings</h2>{_table(list(settings.items()))}")
    head = f'<meta charset="utf-8"><title>{escape(record.name)}</title><style>{_STYLE}</style>'
    return "\n".join(["<!doctype html>", f'<html lang="en">{head}', *body, "</html>\n"])


def _table(rows: Sequence[Row]) -> str:
    def cell(value: object) -> str:
        text = figure(value) if isinstance(value, float) else "" if value is None else str(value)
        return f"<td>{escape(text)}</td>"

    return f"<table>{''.join('<tr>' + ''.join(map(cell, row)) + '</tr>' for row in rows)}</table>"


def _chart(points: Sequence[Point]) -> str:
    low, high = min(p.loss for p in points), max(p.loss for p in points)
    span, steps = (high - low) or 1, points[-1].step or 1

    def across(step: float) -> float:
        return round(_MARGIN + step / steps * (_WIDTH - 2 * _MARGIN), 1)

    def down(loss: float) -> float:
        return round(30 + (high - loss) / span * (_HEIGHT - 30 - _MARGIN), 1)

    marks = [f'<text x="{_WIDTH / 2}" y="{_HEIGHT - 12}" text-anchor="middle">Step</text>']
    for share in (tick / (_TICKS - 1) for tick in range(_TICKS)):
        loss = low + share * span
        x, y = across(share * steps), down(loss)
        marks += (
            f'<path d="M{_MARGIN} {y}H{_WIDTH - _MARGIN}" stroke="#dfe3ea"/>',
            f'<text x="{_MARGIN - 8}" y="{y + 4}" text-anchor="end">{loss:.3g}</text>',
            f'<text x="{x}" y="{down(low) + 20}" text-anchor="middle">{share * steps:,.0f}</text>',
        )
    for place, (curve, colour) in enumerate(_COLOURS.items()):
        line = " ".join(f"{across(p.step)},{down(p.loss)}" for p in points if p.curve == curve)
        marks += (
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<text x="{_MARGIN + 90 * place}" y="14" fill="{colour}">{curve.capitalize()}</text>',
        )
    opening = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Loss curves">'
    return f"{opening}{''.join(marks)}</svg>"
