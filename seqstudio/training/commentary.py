"""What the loop tells people as it goes: curves, speed, samples and scores."""

import math
from typing import TYPE_CHECKING

from seqstudio.core.jobs import Monitor, Point, Progress, Sample, Scored
from seqstudio.core.journal import Journal
from seqstudio.core.task import Course
from seqstudio.training.schedule import Schedule

if TYPE_CHECKING:
    from seqstudio.training.loop import Place

FIRST_SCORE_SECONDS = 5.0
_REPORT_SECONDS = 0.5
_SAMPLE_SECONDS = 10.0


class Commentary:
    def __init__(
        self, course: Course, schedule: Schedule, monitor: Monitor, journal: Journal
    ) -> None:
        self._course, self._schedule = course, schedule
        self._monitor, self._journal = monitor, journal
        self._loss = self._items = self._rate = 0.0
        self._reported = monitor.clock()
        self._next_sample, self._next_score = -math.inf, FIRST_SCORE_SECONDS

    def trained(self, place: "Place", loss: float, items: float, rate: float, first: bool) -> None:
        self._loss, self._items, self._rate = self._loss + loss, self._items + items, rate
        elapsed = self._monitor.clock() - self._reported
        # Points thin out as a run goes on, so that a night's curve still draws quickly.
        if not (first or place.owes_check) and elapsed < max(_REPORT_SECONDS, place.seconds / 500):
            return
        point = self.point("training", place, self._loss / self._items)
        if first:
            self._monitor.phase("Training")
        else:
            speed = f"{self._items / max(elapsed, 1e-6):,.0f} {self._course.unit}/s"
            pace = place.seconds / (place.step - 1)
            left = self._schedule.seconds_left(place.step, place.seconds, pace)
            detail = f"epoch {point.epoch:.1f} · {speed}"
            self._monitor.report(Progress(point.progress, detail, left))
        self._loss = self._items = 0.0
        self._reported = self._monitor.clock()

    def checked(self, place: "Place", loss: float, best: bool) -> None:
        """Samples and scores are for people, so they get a small share of the time."""
        monitor, quiet = self._monitor, self._monitor.quiet()
        self.point("validation", place, loss, best)
        if monitor.clock() >= self._next_sample:
            began = monitor.clock()
            monitor.report(Sample(place.step, self._course.sample(quiet)))
            pause = min(2 + place.seconds / 10, _SAMPLE_SECONDS)
            # The first is slow only because it is traced.
            cost = monitor.clock() - began if self._next_sample > -math.inf else 0
            self._next_sample = monitor.clock() + max(pause, 10 * cost)
        if place.seconds >= self._next_score:
            began = monitor.clock()
            monitor.report(Scored(place.step, self._course.score(quiet)))
            self._next_score = place.seconds + max(_SAMPLE_SECONDS, 30 * (monitor.clock() - began))
        self._reported = monitor.clock()

    def point(self, curve: str, place: "Place", loss: float, best: bool = False) -> Point:
        epoch = place.step / self._course.steps_per_epoch
        progress = self._schedule.progress(place.step, place.seconds)
        point = Point(curve, place.step, epoch, place.seconds, loss, best, progress, self._rate)
        self._monitor.report(point)
        self._journal.note(point)
        return point
