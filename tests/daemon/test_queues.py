"""The outbox and the inbox, with no network and a clock that the test moves."""

import threading
from functools import partial
from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.config.settings import StorageSettings
from edge_agent.mqtt.outbox import Outbox, Outgoing
from edge_agent.signal import Block, Channel, Gap, Stream
from edge_agent.sources import inbox as inboxes
from edge_agent.sources.inbox import Inbox, MachineQueue
from edge_agent.store.storage import Storage
from edge_agent.tasks import TaskThread
from tests.support.broker import wait_for

STREAM = Stream(1000, (Channel(1),))


def drain(outbox):
    outbox.release(1e9)
    messages = []
    while message := outbox.take():
        outbox.delivered(message)
        messages.append(message)
    return messages


@given(
    st.lists(st.tuples(st.sampled_from(["add", "take", "ack", "refuse", "break", "wait"]), st.integers(0, 2)))
)
def test_whatever_the_broker_does_each_event_is_delivered_once_and_in_order(steps):
    outbox, added, in_flight, delivered, confirmed = Outbox(), [], [], [], []
    for step, pick in steps:
        if step == "add":
            added.append((f"t{pick}", str(len(added))))
            outbox.add(Outgoing(added[-1][0], added[-1][1].encode(), partial(confirmed.append, added[-1])))
            outbox.retain(f"r{pick}", added[-1][1].encode())
        elif step == "take":
            in_flight += filter(None, [outbox.take()])
        elif step == "ack" and in_flight:
            delivered.append(in_flight.pop(pick % len(in_flight)))
            outbox.delivered(delivered[-1])
        elif step == "refuse" and in_flight:
            outbox.refused(in_flight.pop(), "no", 0)
        elif step == "break":
            outbox.interrupted(in_flight, 0)
            outbox.repeat_retained()
            in_flight = []
        elif step == "wait":
            outbox.release(1e9)
    outbox.interrupted(in_flight, 0)
    delivered += drain(outbox)

    for pick in range(3):
        wanted = [number for topic, number in added if topic == f"t{pick}"]
        assert [each.payload.decode() for each in delivered if each.topic == f"t{pick}"] == wanted
        assert [each.payload.decode() for each in delivered if each.topic == f"r{pick}"][-1:] == wanted[-1:]
    assert sorted(confirmed) == sorted(added)


def test_events_go_before_retained_state():
    outbox = Outbox()
    outbox.retain("state", b"x")
    outbox.add(Outgoing("event", b"y", lambda: None))
    assert [message.topic for message in drain(outbox)] == ["event", "state"]


def block(time_s, samples=1000):
    return Block(STREAM, np.zeros((samples, 1), np.float32), time_s)


def taken(inbox):
    items = chain.from_iterable(iter(inbox.next_round, []))
    return [(machine, "gap" if isinstance(item, Gap) else item.time_s) for machine, item in items]


def test_machines_take_turns():
    inbox, busy, calm = (
        Inbox(),
        MachineQueue("busy", live=True, continuous=True),
        MachineQueue("calm", live=True, continuous=True),
    )
    for time_s in range(3):
        inbox.put(busy, block(time_s))
    inbox.put(calm, block(0))
    assert taken(inbox) == [("busy", 0), ("calm", 0), ("busy", 1), ("busy", 2)]


def test_stale_data_is_dropped_counted_and_leaves_a_gap_but_a_burst_is_kept():
    now_s = 0
    inbox = Inbox(lambda: now_s)
    stream, bursts = (
        MachineQueue("stream", live=True, continuous=True),
        MachineQueue("bursts", live=True, continuous=False),
    )
    for queue in (stream, stream, bursts):
        inbox.put(queue, block(0))
    now_s = 60
    inbox.put(stream, block(60))
    assert taken(inbox) == [("stream", "gap"), ("bursts", 0), ("stream", 60)]
    assert (stream.dropped_samples, bursts.dropped_samples) == (2000, 0)


def test_a_flood_is_bounded_and_the_newest_data_survives():
    inbox, queue = Inbox(), MachineQueue("flood", live=True, continuous=True)
    for time_s in range(100):
        inbox.put(queue, block(time_s, 250_000))
        assert queue.size_bytes <= inboxes.QUEUE_BYTES
    items = taken(inbox)
    assert (items[0], items[-1]) == (("flood", "gap"), ("flood", 99))
    assert queue.dropped_samples == 250_000 * (100 - len(items[1:]))


def test_a_file_reader_waits_and_loses_nothing_until_its_queue_closes():
    inbox, queue = Inbox(), MachineQueue("files", live=False, continuous=False)
    reader = threading.Thread(
        target=lambda: [inbox.put(queue, block(time_s, 100_000)) for time_s in range(50)]
    )
    reader.start()
    assert [wait_for(inbox.next_round)[0][1].time_s for _ in range(10)] == list(range(10))
    assert reader.is_alive()
    inbox.close(queue)
    reader.join()
    assert inbox.next_round() == []


def test_items_that_are_gathered_wake_the_loop_once_and_only_at_the_end():
    inbox = Inbox()
    with inbox.gathering():
        for name in "ab":
            inbox.put(MachineQueue(name, live=True, continuous=True), block(0))
        assert inbox.calls_waiting == 0
    assert inbox.calls_waiting == 1
    assert taken(inbox) == [("a", 0), ("b", 0)]


def test_slow_work_gives_way_while_live_data_is_kept_waiting(monkeypatch):
    monkeypatch.setattr("edge_agent.tasks.LONGEST_GIVING_WAY_S", 60.0)
    now_s, asked, done = 0, [], []
    inbox, queue = Inbox(lambda: now_s), MachineQueue("pump", live=True, continuous=True)
    for time_s in range(2):
        inbox.put(queue, block(time_s))
    now_s = 1
    inbox.next_round()
    disk = TaskThread("disk", lambda: asked.append(True) or inbox.is_behind)
    disk.add("write", partial(done.append, True))
    wait_for(lambda: len(asked) > 2)
    assert not done
    inbox.next_round()
    wait_for(lambda: done)
    disk.finish(5)


def test_a_backlog_of_snapshots_queues_one_save_of_its_spectra(tmp_path, monkeypatch):
    storage, busy, saves = Storage(tmp_path), threading.Event(), []
    storage.configure(StorageSettings(), machines=1)
    monkeypatch.setattr(storage.spectra, "add", lambda *_: None)
    monkeypatch.setattr(storage.spectra, "save", partial(saves.append, True))
    storage.disk.add("be busy", busy.wait)
    for _ in range(100):
        storage.add_spectra("pump", None)
    busy.set()
    wait_for(lambda: storage.disk.idle)
    assert len(saves) == 1
    storage.add_spectra("pump", None)
    storage.close(5)
    assert len(saves) == 2


def test_a_round_has_one_item_of_each_machine_and_ends_when_it_is_large():
    inbox = Inbox()
    for name, samples in (("small", 10), ("large", inboxes.ROUND_BYTES // 4), ("last", 10)):
        queue = MachineQueue(name, live=True, continuous=True)
        for time_s in range(2):
            inbox.put(queue, block(time_s, 10 if time_s else samples))
    rounds = [[name for name, _ in each] for each in iter(inbox.next_round, [])]
    assert rounds == [["small", "large"], ["last", "small", "large"], ["last"]]
