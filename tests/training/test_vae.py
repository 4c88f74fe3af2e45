import numpy as np
import onnxruntime

from edge_agent.learning.graph import Graph
from training.hdm.vae import add_vaes, fit_vaes


def arc(count, seed, centre=0.0):
    """Rows on a curve in 12 dimensions, with noise of 1."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, np.pi, (count, 1)) + np.arange(12) / 2
    return (centre + 10 * np.cos(angles) + rng.normal(size=(count, 12))).astype(np.float32)


def fitted(*sets):
    return fit_vaes(sets, [np.random.default_rng(0) for _ in sets], hidden=32, latent=4, iterations=200)


def test_a_vae_reconstructs_its_own_kind_down_to_the_noise_and_no_other():
    (vae,) = fitted(arc(200, 0))
    own, other = arc(100, 1), np.random.default_rng(2).normal(scale=7, size=(100, 12))
    assert np.square(vae.reconstruct(own) - own).mean() < 1.5
    assert np.square(vae.reconstruct(other) - other).mean() > 20


def test_a_vae_does_not_depend_on_the_others_in_its_stack():
    rows = arc(50, 0)
    alone, beside = fitted(rows)[0], fitted(rows, arc(5, 1, centre=1000))[0]
    np.testing.assert_allclose(alone.reconstruct(rows), beside.reconstruct(rows), atol=1e-3)


def test_onnx_agrees_with_torch():
    vaes, rows = fitted(arc(50, 0), arc(3, 1, centre=5), np.zeros((2, 12))), arc(40, 2)
    graph = Graph(12)
    session = onnxruntime.InferenceSession(
        graph.serialize({"out": add_vaes(graph, vaes, graph.features)}, {})
    )
    (exported,) = session.run(None, {"features": rows})
    np.testing.assert_allclose(exported, [vae.reconstruct(rows) for vae in vaes], atol=1e-4, rtol=0)
