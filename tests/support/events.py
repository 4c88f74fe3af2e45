"""The event log, as the committer and an output use it."""


def stored(state, *events):
    for event in events:
        state.events.append(event)
    state.commit()
    state.events.release()


def delivered(state, output="mqtt"):
    """Delivers all that awaits this output."""
    backlog, events = state.events.backlog(output), []
    for machine in backlog.machines:
        while event := backlog.take(machine):
            backlog.delivered(machine)
            events.append(event)
    return events
