import librosa
import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.asset import Facts
from edge_agent.dsp.bands import band_levels
from edge_agent.dsp.frontend import Spacing, design_front_end
from edge_agent.errors import StethosError
from edge_agent.signal import STANDARD_GRAVITY_M_S2, Channel, Stream
from tests.support.machine import RATE_HZ, Watch, collected, learned, running, strikes


@pytest.fixture(scope="module")
def model():
    return learned(running(60))


def librosa_levels_db(signal, rate_hz, framing, *, window, hop):
    powers = librosa.feature.melspectrogram(
        y=signal,
        sr=rate_hz,
        n_fft=framing.frame_samples,
        hop_length=hop,
        window=window,
        center=False,
        n_mels=framing.bands,
        fmax=0.45 * rate_hz,
        htk=True,
        norm=None,
    )
    taper = librosa.filters.get_window(window, framing.frame_samples)
    return powers * 2 / (framing.frame_samples * np.sum(taper**2))


@pytest.mark.parametrize("rate_hz", [200, 4000, 16_000, 44_100, 96_000])
def test_log_mel_agrees_with_librosa(rate_hz):
    front_end = design_front_end(rate_hz, (Channel(1),), recording_s=10)
    signal = running(1, rate_hz=rate_hz)[:, 0]
    steady, peak = front_end.steady, front_end.peak
    long = librosa_levels_db(
        signal, rate_hz, steady, window="hann", hop=(rate_hz - steady.frame_samples) // 7
    )
    short = librosa_levels_db(signal, rate_hz, peak, window=("tukey", 0.5), hop=peak.frame_samples * 3 // 4)
    expected = librosa.power_to_db(np.r_[long.mean(axis=1), short.max(axis=1)], amin=1e-20, top_db=None)
    np.testing.assert_allclose(band_levels(front_end)(signal[None, None])[0], expected, atol=0.01)


@given(st.integers(20, 400_000), st.floats(0.02, 30), st.sampled_from(Spacing))
def test_every_band_of_any_design_hears_noise(rate_hz, recording_s, spacing):
    recording_s = max(recording_s, 32 / rate_hz)
    front_end = design_front_end(rate_hz, (Channel(1),), recording_s=recording_s, spacing=spacing)
    noise = np.random.default_rng(0).normal(size=(1, 1, front_end.slice_samples)).astype(np.float32)
    levels = band_levels(front_end)(noise)
    assert levels.shape == (1, front_end.feature_count)
    assert levels.min() > -70


@pytest.mark.parametrize("spacing", Spacing)
def test_steady_bands_add_up_to_a_tones_power(spacing):
    front_end = design_front_end(16_000, (Channel(1),), recording_s=1, spacing=spacing)
    tone = np.sin(2 * np.pi * 1234 * np.arange(16_000) / 16_000).astype(np.float32)
    steady = band_levels(front_end)(tone[None, None])[0, : front_end.steady.bands]
    assert np.sum(10 ** (steady / 10)) == pytest.approx(0.5, rel=0.01)
    assert front_end.band_edges_hz("steady")[steady.argmax() + 1] == pytest.approx(1234, abs=45)


@settings(max_examples=25)
@given(st.sampled_from([RATE_HZ, 5000]), st.lists(st.integers(0, 200_000), max_size=40))
def test_any_cutting_gives_the_same_scores_and_events(model, rate_hz, cuts):
    signal = np.r_[running(10, seed=1, rate_hz=rate_hz), running(30.8, gain_db=8, seed=2, rate_hz=rate_hz)]
    whole, cut = (Watch(model, stream=Stream(rate_hz, (Channel(1, unit="g"),))) for _ in range(2))
    assert "fault raised warning" in whole.play(signal, gap=True)
    cut.play(*np.split(signal, sorted(cuts)), gap=True)
    assert cut.all.events == whole.all.events
    assert [reading[1:5] for reading in cut.all.readings] == [reading[1:5] for reading in whole.all.readings]


def test_a_faster_sensor_scores_as_the_models_own(model):
    signal = running(20, seed=1) + 1.0
    own, faster = Watch(model), Watch(model, stream=Stream(48_000, (Channel(1),)))
    own.play(signal, gap=True)
    faster.play(soxr.resample(signal - 1, RATE_HZ, 48_000) + 1, gap=True)
    scores = [[reading.score for reading in watch.all.readings] for watch in (own, faster)]
    np.testing.assert_allclose(*scores, atol=0.02)


def test_no_window_spans_a_gap(model):
    watch = Watch(model)
    for _ in range(4):
        watch.play(running(0.5), gap=True)
    assert not watch.all.readings


def test_channels_are_matched_by_name_and_unit():
    x, y = running(40), running(40, speed=0.7, seed=1)
    model = learned(np.c_[x, y], stream=Stream(RATE_HZ, (Channel(1, "x", "g"), Channel(2, "y", "g"))))
    other = Stream(RATE_HZ, (Channel(1, "temp"), Channel(2, "Y", "m/s2"), Channel(3, "X", "m/s2")))
    watch = Watch(model, stream=other)
    watch.play(np.c_[np.zeros_like(x), y * 3, x] * np.float32(STANDARD_GRAVITY_M_S2))
    fault = next(event for event in watch.all.events if event.alarm == "fault")
    assert (fault.channel, fault.evidence["bands"][0]["change_db"]) == (2, pytest.approx(9.5, abs=0.3))
    assert fault.message.startswith("Channel 2 (Y)")


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        (Stream(RATE_HZ // 2, (Channel(1),)), "too low"),
        (Stream(RATE_HZ, (Channel(1), Channel(2))), "needs 1 channel"),
        (Stream(None, (Channel(1),)), "table rows"),
    ],
)
def test_a_stream_that_does_not_fit_is_refused(model, stream, words):
    with pytest.raises(StethosError, match=words):
        Watch(model, stream=stream).play(np.ones((10, len(stream.channels)), np.float32))


def test_other_names_need_the_users_word():
    model = learned(running(30), stream=Stream(RATE_HZ, (Channel(1, "x"),)))
    other = Stream(RATE_HZ, (Channel(1, "z"),))
    with pytest.raises(StethosError, match="needs the channels x, but the data has z"):
        Watch(model, stream=other).play(running(1))
    picked = Watch(model, stream=other, facts=Facts(channel=("z",)))
    picked.play(running(1))
    assert picked.all.readings


@pytest.mark.parametrize(
    ("parts", "window_s"),
    [
        ([running(60)], 1),
        ([running(0.1, seed=seed) for seed in range(40)], 0.1),
        ([running(5)], 0.25),
        ([running(300) + strikes(300, 0.4, strength=3)], 10),
    ],
    ids=["stream", "snapshots", "very little", "strokes"],
)
def test_the_window_follows_from_the_recordings(parts, window_s):
    assert collected(*parts).front_end.window_s == pytest.approx(window_s)
