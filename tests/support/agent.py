"""A real `stethos run`, and simulated signals to feed it."""

from edge_agent.monitor.events import AlarmKind, Event, Severity, Transition, moment


def an_event(event_id, **fields):
    usual = {
        "episode": event_id,
        "recording": None,
        "time": moment(0),
        "machine": "pump",
        "alarm": AlarmKind.FAULT,
        "state": Transition.RAISED,
        "severity": Severity.WARNING,
        "channel": 1,
        "diagnosis": None,
        "message": "Something changed.",
        "evidence": {},
    }
    return Event(id=event_id, **usual | fields)
