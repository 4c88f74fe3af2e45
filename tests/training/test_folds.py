import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.dsp.frontend import TableFrontEnd
from edge_agent.model.features import FeatureRecording, FeatureSet
from edge_agent.signal import Channel
from training.examples import Examples
from training.folds import assign_folds


def folds_of(healthy_groups, fault_groups, modes=None, count=3, **options):
    def windows(groups):
        recording = FeatureRecording.of("", np.zeros((len(groups), 1)), np.zeros(len(groups)))
        return FeatureSet(TableFrontEnd(channels=(Channel(1),)), [recording])

    by_label = {"normal": windows(healthy_groups), "fault": windows(fault_groups)}
    examples = Examples(by_label, np.concatenate([healthy_groups, fault_groups]), **options)
    modes = np.zeros(len(healthy_groups), int) if modes is None else modes
    return examples, assign_folds(examples, modes, count, np.random.default_rng(0))


def is_whole(groups, folds):
    return all(len(set(folds[groups == group])) == 1 for group in groups)


def recordings(least):
    return st.lists(st.integers(1, 40), min_size=1, max_size=12).filter(lambda sizes: sum(sizes) >= least)


@given(recordings(16), recordings(4), st.integers(2, 10))
def test_every_fold_holds_healthy_windows_and_learns_from_every_label(healthy, fault, count):
    groups = np.repeat(range(len(healthy + fault)), healthy + fault)
    examples, folds = folds_of(*np.split(groups, [sum(healthy)]), count=count)
    for fold in range(count):
        assert (folds[examples.y == 0] == fold).any()
        assert (np.bincount(examples.y[folds != fold], minlength=2) >= (5, 2)).all()


@given(st.integers(3, 30), st.integers(2, 30), st.integers(6, 9))
def test_no_recording_lies_on_two_sides(healthy, faulty, size):
    examples, folds = folds_of(*np.split(np.arange(healthy + faulty).repeat(size), [healthy * size]))
    assert is_whole(examples.groups, folds)


def test_a_lone_recording_is_cut_into_blocks_of_time_within_each_mode():
    _, folds = folds_of(np.zeros(24), np.ones(6), modes=np.repeat([0, 1], 12))
    assert folds.tolist() == [*np.tile(np.repeat([0, 1, 2], 4), 2), 0, 0, 1, 1, 2, 2]


def test_identical_rows_stay_together_even_under_two_labels():
    examples, folds = folds_of(np.tile(np.arange(30), 2), np.arange(24, 40), in_time_order=False)
    assert is_whole(examples.groups, folds)
