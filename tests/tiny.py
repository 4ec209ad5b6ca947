"""Parameters that make each study take seconds."""

TINY = {
    "thermal": {
        "acquire.bench.sizes.small": {"recordings": 3, "length": 4, "startup": 2},
        "preprocess.height": 48,
        "preprocess.width": 64,
        "train.epochs": 2,
    },
    "timefreq": {
        "acquire.bench.sizes.small": {"recordings": 3, "length": 1.5, "startup": 0},
        "preprocess.window_s": 1,
        "featurize.size": 16,
        "train.epochs": 2,
    },
    "gramian": {
        "acquire.bench.sizes.small": {"recordings": 3, "length": 0.4, "startup": 0},
        "featurize.points": 12,
        "train.filters": [4, 4],
        "train.dense_units": 8,
        "train.epochs": 2,
    },
    "ensemble": {
        "acquire.bench.sizes.small": {"recordings": 3, "length": 4, "startup": 1},
        "preprocess.skip_s": 1,
        "train.search.population": 4,
        "train.search.generations": 2,
        "evaluate.tsne_rows": 30,
    },
}
