"""Roundtrip's density: the Laplace approximation of Liu et al. (PNAS 2021), eq. 11 to 13 of the paper."""

import numpy as np

from training.roundtrip.arrays import Floats


def laplace_log_density(latents: Floats, residuals: Floats, jacobians: Floats, sigma: float) -> Floats:
    """log p(x) for x = G(z) + N(0, σ²I) and z ~ N(0, I), with G taken as affine around z = H(x).

    Shapes: [row, latent] for z, [row, column] for x − G(z), and [row, column, latent] for G's Jacobian.
    """
    precision = np.eye(latents.shape[1]) + jacobians.mT @ jacobians / sigma**2
    pull = np.einsum("rcl,rc->rl", jacobians, residuals) / sigma**2 - latents
    shift = np.linalg.solve(precision, pull[..., None])[..., 0]
    # The paper's c, written as the cost at the posterior mean: equal, but free of cancellation at small σ.
    misfit = (residuals - np.einsum("rcl,rl->rc", jacobians, shift)) / sigma
    cost = np.sum((latents + shift) ** 2, axis=1) + np.sum(misfit**2, axis=1)
    normaliser = residuals.shape[1] * np.log(2 * np.pi * sigma**2) + np.linalg.slogdet(precision).logabsdet
    return np.asarray(-(normaliser + cost) / 2)
