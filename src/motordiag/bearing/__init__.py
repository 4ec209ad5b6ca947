"""The built-in bearing model, which needs no training data from the machine that it judges."""
