"""From a model file and a recording to a verdict."""
