"""The default model: signals from tables and spectral bands, a few candidates, and a network that weighs them."""
