"""Gaussian mixtures."""

RECORDS = {
    "gaussian_mixture": "clustering.mixture.model.MixtureModel",
}
