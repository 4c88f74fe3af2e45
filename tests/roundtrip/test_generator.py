import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.datasets import make_moons

from training.roundtrip import PAPER, Order, Settings, oversample
from training.roundtrip.density import laplace_log_density
from training.roundtrip.generator import fit_generators


def rng(seed=0):
    return np.random.default_rng(seed)


def fit(samples, settings):
    return fit_generators([samples], [rng()], settings)[0]


def moons(count, seed):
    return make_moons(count, noise=0.05, random_state=seed)[0]


@pytest.fixture(scope="module")
def trained():
    return fit(moons(200, 0), Settings(iterations=1000))


def test_training_bends_the_samples_onto_the_real_shape(trained):
    def distance(generator):
        return cdist(generator.sample(1000, rng()), moons(500, 1)).min(axis=1).mean()

    assert distance(trained) < 0.75 * distance(fit(moons(200, 0), Settings(iterations=1)))


def test_the_papers_settings_learn_the_data_and_close_both_cycles():
    real = rng().normal([0.3, 0.7], 0.1, size=(100, 2))
    generator = fit(real, replace(PAPER, iterations=400, anneal=True))
    networks, latents = generator.networks, rng(1).normal(size=(500, 2))
    assert np.abs(networks.generate(networks.encode(real)) - real).mean() < 0.1
    assert np.abs(networks.encode(networks.generate(latents)) - latents).mean() < 0.3
    assert generator.sample(500, rng()).mean(axis=0) == pytest.approx([0.3, 0.7], abs=0.1)
    assert networks.losses.cycle.shape == (400,)
    assert networks.losses.cycle[-20:].mean() < networks.losses.cycle[0] / 10


@pytest.mark.parametrize("base", [Settings(), PAPER], ids=["defaults", "paper"])
def test_a_generator_is_the_same_alone_as_in_a_stack(base):
    settings = replace(base, iterations=5)
    own, wider = rng(1).normal(size=(20, 3)), rng(2).normal(size=(50, 9))
    stacked = fit_generators([wider, own], [rng(3), rng()], settings)[1]
    assert stacked.sample(50, rng()) == pytest.approx(fit(own, settings).sample(50, rng()), abs=0.01)


@given(st.integers(1, 6), st.integers(1, 6), st.floats(0.01, 3), st.integers(0, 1000))
def test_for_an_affine_g_the_density_is_the_exact_gaussian_whatever_h_returns(columns, width, sigma, seed):
    draw = rng(seed).normal
    slopes, offset = draw(size=(columns, width)), draw(size=columns)
    X, latents = draw(size=(5, columns)), 3 * draw(size=(5, width))
    found = laplace_log_density(latents, X - latents @ slopes.T - offset, np.tile(slopes, (5, 1, 1)), sigma)
    exact = multivariate_normal(offset, slopes @ slopes.T + sigma**2 * np.eye(columns))
    assert found == pytest.approx(exact.logpdf(X), rel=1e-6)


def test_the_identity_holds_through_real_networks():
    generator = fit(rng().normal(size=(20, 3)), replace(PAPER, iterations=1))
    for _, bias in generator.networks.g[:-1]:
        bias += 100  # every unit stays on one side of its kink, so G is affine
    offset = generator.networks.generate(np.zeros((1, 3)))[0]
    slopes = generator.networks.generate(np.eye(3)) - offset
    X = offset + rng(1).normal(size=(10, 3))
    exact = multivariate_normal(offset, slopes.T @ slopes + 0.1**2 * np.eye(3))
    assert generator.log_density(X, 0.1) == pytest.approx(exact.logpdf(X), rel=1e-4)


def test_the_density_is_high_on_the_data_and_low_off_it(trained):
    sigma = trained.choose_sigma(moons(100, 1))
    on_data = trained.log_density(moons(100, 2), sigma)
    assert trained.log_density(np.array([[5.0, 5.0], [-1.0, -1.0]]), sigma).max() < np.quantile(on_data, 0.05)


def test_held_out_rows_find_the_noise_that_the_generator_cannot_make():
    real = np.column_stack([rng().normal(size=300), np.zeros((300, 5))])
    held_out = real[200:] + rng(1).normal(scale=0.2, size=(100, 6))
    assert fit(real[:200], Settings(iterations=10)).choose_sigma(held_out) == pytest.approx(0.2, rel=0.25)


def virtual_faults(healthy, faults, **settings):
    X, y = np.vstack([healthy, faults]), np.repeat([0, 1], [len(healthy), len(faults)])
    return oversample([Order(X, y, {1: 400}, seed=0)], Settings(iterations=10, **settings))[0][1]


@pytest.mark.parametrize("threshold", ["auto", 0.3])
def test_the_filter_drops_rows_far_from_every_real_fault(threshold):
    healthy, faults = rng().normal(size=(50, 2)), moons(60, 0) + 9
    filtered, plain = (
        virtual_faults(healthy, faults, threshold=limit, avoid_other_classes=False)
        for limit in (threshold, None)
    )
    assert (
        cdist(filtered.samples, faults).min(axis=1).max() <= 0.3 < cdist(plain.samples, faults).min(1).max()
    )
    assert 0 < filtered.acceptance_rate < plain.acceptance_rate == 1


def test_the_filter_keeps_virtual_faults_out_of_the_healthy_crowd():
    healthy, faults = rng().normal(size=(600, 2)), rng(1).normal([2.5, 0], 1.5, size=(40, 2))

    def share_in_crowd(avoid):
        samples = virtual_faults(healthy, faults, avoid_other_classes=avoid).samples
        return np.mean(np.hypot(*samples.T) < 1.5)

    assert share_in_crowd(True) < 0.01 < 0.05 < share_in_crowd(False)


def test_when_nothing_passes_the_nearest_misses_fill_the_order():
    healthy, faults = rng().normal(size=(50, 3)), rng(1).normal(size=(20, 3))
    strict, plain = (
        virtual_faults(healthy, faults, threshold=limit, avoid_other_classes=False) for limit in (1e-9, None)
    )
    assert (len(strict.samples), strict.acceptance_rate) == (400, 0)
    assert cdist(strict.samples, faults).min(axis=1).max() < np.median(
        cdist(plain.samples, faults).min(axis=1)
    )
