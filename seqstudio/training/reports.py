"""A run read back: its details for display, and its exports for other programs and people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor, Point
from seqstudio.core.wording import duration, figure
from seqstudio.data.export import Row, to_csv
from seqstudio.models.registry import spec_of
from seqstudio.models.store import StoredModel
from seqstudio.training.diagnosis import Diagnosis, diagnose
from seqstudio.training.runs import DamagedRun, Run
from seqstudio.training.studies import Study
from seqstudio.training.task import BeforeAfter, TrainableTask, verdict_on
from seqstudio.training.trainer import model_of

_WIDTH, _HEIGHT, _MARGIN, _TICKS = 760, 320, 56, 5
_COLOURS = {"training": "#3452cf", "validation": "#d06a00"}
_STYLE = (
    "body{font:15px system-ui,sans-serif;max-width:800px;margin:2em auto;padding:0 1em;"
    "color:#1c2230}td,th{text-align:left;padding:3px 18px 3px 0;border-bottom:1px solid #dfe3ea}"
    "table{border-collapse:collapse}svg{max-width:100%;font-size:12px}"
)


@dataclass(frozen=True)
class RunDetails:
    """All that is shown of a run, read in one go."""

    title: str = ""
    run: Run | None = None
    """None if it is damaged, and then `problem` says how."""
    problem: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    points: Sequence[Point] = ()
    study: Study | None = None
    diagnosis: Diagnosis | None = None
    model: str = ""
    last_model: str = ""
    capabilities: frozenset[str] = frozenset()
    """Those of its model."""
    checkpoint_bytes: int = 0
    changes: Sequence[BeforeAfter] = ()


def read_details(entry: Run | DamagedRun, title: str, in_full: bool) -> RunDetails:
    """A run's details as they are now. Its diagnosis and models are looked up only `in_full`."""
    if isinstance(entry, DamagedRun):
        return RunDetails(title, problem=entry.message)
    try:
        run = Run.open(entry.folder)
        study = None if run.record.kind == "training" else Study.of(run)
        details = RunDetails(title, run, "", run.recipe().settings, run.points(), study)
        if not in_full or run.record.status == "running":
            return details
        best, last = model_of(run), model_of(run, last=True)
        return replace(
            details,
            diagnosis=diagnosis_of(run),
            model=best.name if best else "",
            last_model=last.name if last else "",
            capabilities=_capabilities(best),
            checkpoint_bytes=run.checkpoint_bytes,
            changes=run.changes(),
        )
    except UserError as error:
        return RunDetails(title, problem=str(error))


def _capabilities(model: StoredModel | None) -> frozenset[str]:
    try:
        return spec_of(model).capabilities if model else frozenset()
    except UserError:  # The model is damaged or its task is gone, which need not hide the run.
        return frozenset()


def diagnosis_of(run: Run) -> Diagnosis | None:
    """The diagnosis of a run that trained one network, with data held out."""
    task, record, settings = run.task, run.record, run.recipe().settings
    if not isinstance(task, TrainableTask):
        return None
    if settings.get("use_all_data") or not task.trains_one_curve(settings):
        return None
    ending = "diverged" if record.diverged else record.status
    useful = verdict_on(record.task, record.scores).useful
    return diagnose(run.points(), ending, settings, useful, task.size_settings(settings))


def recipe_in_steps(run: Run) -> str:
    """A run's recipe as TOML, with any minutes as steps, which every machine follows alike."""
    recipe, points = run.recipe(), run.points()
    if recipe.settings.get("minutes") and points and (last := points[-1]).progress:
        if "steps" in recipe.settings:
            recipe = recipe.changed(minutes=0, steps=round(last.step / last.progress))
        else:
            recipe = recipe.changed(minutes=0, epochs=max(1, round(last.epoch / last.progress)))
    return recipe.to_toml()


def metrics_csv(run: Run) -> str:
    """A run's curves as CSV or, for repeats, its trials."""
    if run.record.kind == "repeats":
        return to_csv(trial_rows(Study.of(run)))
    return to_csv([[each.name for each in fields(Point)], *map(astuple, run.points())])


def trial_rows(study: Study) -> list[Row]:
    """A table of the trials, under a row of headings."""
    keys = study.varied
    scores = list(dict.fromkeys(key for trial in study.trials for key in trial.scores))
    rows: list[Row] = [["trial", "state", "validation_loss", "seconds", *keys, *scores]]
    for number, trial in enumerate(study.trials, start=1):
        values = *map(trial.values.get, keys), *map(trial.scores.get, scores)
        rows.append([number, trial.state, trial.loss, round(trial.seconds, 1), *values])
    return rows


def write_events(run: Run, folder: Path, monitor: Monitor) -> Path:
    """Write a run's curves for TensorBoard, and return their subfolder of `folder`."""
    run_in_worker(partial(_write_events, run, folder.absolute() / run.id), monitor)
    return folder / run.id


def _write_events(run: Run, folder: Path, _monitor: Monitor) -> None:
    import tensorflow as tf

    began, v1 = run.record.started.timestamp(), tf.compat.v1
    events = [v1.Event(wall_time=began, file_version="brain.Event:2")]
    for point in run.points():
        values = [v1.Summary.Value(tag=f"loss/{point.curve}", simple_value=point.loss)]
        if point.curve == "training":
            values.append(v1.Summary.Value(tag="learning_rate", simple_value=point.rate))
        summary = v1.Summary(value=values)
        events.append(v1.Event(wall_time=began + point.seconds, step=point.step, summary=summary))
    folder.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / f"events.out.tfevents.{began:.0f}.seqstudio")) as writer:
        for event in events:
            writer.write(event.SerializeToString())


def html_report(run: Run) -> str:
    """A run as one page, with no scripts. It names files, and not their folders."""
    record, points = run.record, run.points()
    facts = [
        ("Task", record.task),
        ("Started", f"{record.started:%Y-%m-%d %H:%M}"),
        ("Status", record.status),
        ("Time", duration(record.seconds)),
        ("Data", f"{', '.join(path.name for path in run.paths)} ({record.data_size})"),
        ("On test data", run.task.describe_scores(record.scores) or "not scored"),
    ]
    verdict = verdict_on(record.task, record.scores)
    body = [
        f"<h1>{escape(record.name)}</h1>",
        f"<h2>{escape(verdict.heading)}</h2><p>{escape(verdict.reason)}</p>",
        _table(facts),
    ]
    if diagnosis := diagnosis_of(run):
        change = diagnosis.change
        advice = escape(f"{change.reason} Suggested: {change.action.lower()}.")
        body.append(f"<h2>{diagnosis.verdict.capitalize()}</h2><p>{advice}</p>")
    if len(points) > 1:
        body.append(f"<h2>Loss</h2>{_chart(points)}")
    if record.kind != "training":
        body.append(f"<h2>Trials</h2>{_table(trial_rows(Study.of(run)))}")
    settings = run.recipe().shared_settings()
    body.append(f"<h2>Settings</h2>{_table(list(settings.items()))}")
    head = f'<meta charset="utf-8"><title>{escape(record.name)}</title><style>{_STYLE}</style>'
    return "\n".join(["<!doctype html>", f'<html lang="en">{head}', *body, "</html>\n"])


EXPORTS: dict[str, Callable[[Run], str]] = {
    ".toml": lambda run: run.recipe().to_toml(),
    ".csv": metrics_csv,
    ".html": html_report,
}


def _table(rows: Sequence[Row]) -> str:
    def cell(value: object) -> str:
        text = figure(value) if isinstance(value, float) else "" if value is None else str(value)
        return f"<td>{escape(text)}</td>"

    return f"<table>{''.join('<tr>' + ''.join(map(cell, row)) + '</tr>' for row in rows)}</table>"


def _chart(points: Sequence[Point]) -> str:
    low, high = min(p.loss for p in points), max(p.loss for p in points)
    span, steps = (high - low) or 1, points[-1].step or 1

    def x_of(step: float) -> float:
        return round(_MARGIN + step / steps * (_WIDTH - 2 * _MARGIN), 1)

    def y_of(loss: float) -> float:
        return round(30 + (high - loss) / span * (_HEIGHT - 30 - _MARGIN), 1)

    marks = [f'<text x="{_WIDTH / 2}" y="{_HEIGHT - 12}" text-anchor="middle">Step</text>']
    for fraction in (tick / (_TICKS - 1) for tick in range(_TICKS)):
        step, loss = fraction * steps, low + fraction * span
        x, y = x_of(step), y_of(loss)
        marks += (
            f'<path d="M{_MARGIN} {y}H{_WIDTH - _MARGIN}" stroke="#dfe3ea"/>',
            f'<text x="{_MARGIN - 8}" y="{y + 4}" text-anchor="end">{loss:.3g}</text>',
            f'<text x="{x}" y="{y_of(low) + 20}" text-anchor="middle">{step:,.0f}</text>',
        )
    for index, (curve, colour) in enumerate(_COLOURS.items()):
        line = " ".join(f"{x_of(p.step)},{y_of(p.loss)}" for p in points if p.curve == curve)
        marks += (
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<text x="{_MARGIN + 90 * index}" y="14" fill="{colour}">{curve.capitalize()}</text>',
        )
    opening = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Loss curves">'
    return f"{opening}{''.join(marks)}</svg>"
