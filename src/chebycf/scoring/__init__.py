"""What every kind of model is asked, and how it answers: the `History`, and the `Scorer` protocol."""
