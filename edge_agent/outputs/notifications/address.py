"""One address: when it is sent what. Its methods run on the scoring loop, and never wait."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from edge_agent.clock import CLOCK
from edge_agent.config.notify import NotifySettings
from edge_agent.errors import StethosError
from edge_agent.monitor.events import AlarmStatus, Event
from edge_agent.monitor.trend import Trend
from edge_agent.outputs.notifications import sending
from edge_agent.outputs.notifications.notices import (
    AlarmKey,
    Alarms,
    Notice,
    is_told,
    needs_reminding,
    notices_of,
    reminder,
)
from edge_agent.store.event_log import Backlog

FIRST_RETRY_S, LONGEST_RETRY_S = 5.0, 300.0
# Alarms that keep coming put a message off by at most this many times `gather_s`.
MOST_GATHERINGS = 6
# One recipient that is gone for good must not have the others sent the same message for ever.
MOST_PARTIAL_TRIES = 3


class Site(NamedTuple):
    """What all addresses share. `alarms` is kept up to date."""

    agent: str
    alarms: Alarms
    trend_of: Callable[[str], Trend | None]


class _Attempt(NamedTuple):
    """Without notices it only finds out whether Apprise can use the address."""

    outcome: Future[sending.SendingResult]
    began_s: float
    events: list[Event]
    notices: list[Notice]


class Address:
    """Times are by the monotonic clock. It is used only after `configure`."""

    def __init__(self, backlog: Backlog, site: Site) -> None:
        self._backlog, self._site = backlog, site
        self._attempt: _Attempt | None = None
        self._failure: StethosError | None = None
        self._news_s: tuple[float, float] | None = None  # the first and the latest that are being gathered
        self._reminded_s: dict[AlarmKey, float] = {}
        self._partial_tries = 0

    def configure(self, settings: NotifySettings, label: str) -> None:
        """A reload may have mended it, so it is tried again at once."""
        if self._failure is sending.NO_ANSWER:
            self._attempt = None
        self._settings, self._label = settings, label
        self._failure, self._is_usable = None, False
        self._retry_at_s, self._retry_after_s = 0.0, FIRST_RETRY_S

    @property
    def problem(self) -> str | None:
        return f"{self._label} cannot be notified: {self._failure}" if self._failure else None

    def note_news(self, now_s: float) -> None:
        self._news_s = self._news_s[0] if self._news_s else now_s, now_s

    def note_alarm(self, key: AlarmKey, status: AlarmStatus, now_s: float) -> None:
        if needs_reminding(status):
            self._reminded_s.setdefault(key, self._last_round_s(status, now_s))
        else:
            self._reminded_s.pop(key, None)

    def tick(self, now_s: float) -> None:
        if self._attempt and self._attempt.outcome.done():
            self._conclude(self._attempt, now_s)
            self._attempt = None
        if self._attempt:
            if now_s - self._attempt.began_s > sending.PATIENCE_S:
                self._failure = sending.NO_ANSWER
        elif now_s >= self._due_s():
            self._begin(now_s)

    def _last_round_s(self, status: AlarmStatus, now_s: float) -> float:
        """Counted from the alarm's start, so that restarts neither add reminders nor put them off."""
        age_s = CLOCK.now_s() - status.since.timestamp() if status.since else 0.0
        return now_s - max(age_s, 0.0) % (self._settings.repeat_every_s or math.inf)

    def _reminder_due_s(self) -> float:
        return min(self._reminded_s.values(), default=math.inf) + (self._settings.repeat_every_s or math.inf)

    def _due_s(self) -> float:
        """News does not wait for the next retry: the address may be back."""
        if self._news_s:
            (first_s, latest_s), gather_s = self._news_s, self._settings.gather_s
            return min(latest_s + gather_s, first_s + MOST_GATHERINGS * gather_s)
        has_work = self._backlog.waiting or not self._is_usable
        return max(self._retry_at_s, 0.0 if has_work else self._reminder_due_s())

    def _begin(self, now_s: float) -> None:
        self._news_s, alarms = None, self._site.alarms
        events: list[Event] = []
        untold: list[Event] = []
        for event in self._backlog.pending():
            (events if is_told(event, alarms, self._settings.severity) else untold).append(event)
        self._backlog.remove(untold)
        notices = notices_of(events, alarms)
        if now_s >= self._reminder_due_s():
            # All at once, so that from now on they share their reminders.
            told = {each.alarm for each in notices if each.is_open}
            due = (key for key in self._reminded_s if key not in told)
            notices += [reminder(key[0], alarms[key], self._site.trend_of(key[0])) for key in due]
        if notices or not self._is_usable:
            # The sending thread tells the backlog, so that a stop before the next tick repeats nothing.
            on_delivered = partial(self._backlog.remove, events)
            outcome = sending.attempt(self._settings, notices, self._site.agent, on_delivered)
            self._attempt = _Attempt(outcome, now_s, events, notices)

    def _conclude(self, attempt: _Attempt, now_s: float) -> None:
        service, self._failure, reached_some = attempt.outcome.result()
        self._is_usable = service is not None
        self._partial_tries += reached_some
        if self._failure and self._partial_tries < MOST_PARTIAL_TRIES:
            self._retry_at_s = now_s + self._retry_after_s
            self._retry_after_s = min(2 * self._retry_after_s, LONGEST_RETRY_S)
            return
        if self._failure:
            self._backlog.remove(attempt.events)
            cause = f"Some recipients have missed a message. {self._failure.cause}"
            self._failure = StethosError(cause, self._failure.repair)
        self._partial_tries, self._retry_at_s, self._retry_after_s = 0, 0.0, FIRST_RETRY_S
        told = {each.alarm for each in attempt.notices if each.is_open}
        self._reminded_s |= dict.fromkeys(told & self._reminded_s.keys(), now_s)
