# One section per study, one block per stage. "paper" marks a value that the paper states, "ours"
# our reading where it is silent. A map gives one value per data set, and its `folder` entry serves
# your own data and every set that it does not name. `-S key=value` replaces the whole map.

thermal:
  dataset: simulated          # simulated, bnut, cora, or the path of a directory
  test_dataset:               # null, or a second data set to score on: built in, or a directory
  method: paper               # signature, forest, or the name of a file in methods/
  acquire:
    healthy: healthy          # label of the healthy class in a directory
    encoding:                 # of text files and of the manifest; null detects it
    palette:                  # name or CSV file of the palette of false-colour frames
    span:                     # [low, high] in °C or counts for levels 0 to 255; null covers the data
    outlier_ratio: 3          # a frame this many times the others' range beyond them does not set the span,
    outlier_fraction: 0.02    # if at most this fraction of the frames, or one, is that far out; ours
    break_ratio: 2            # squared change between separate runs, over that of a large step within one; ours
    bench:                    # the simulated data
      size: small             # one of the sizes below
      seed: 0
      sizes:                  # recordings per class; their length and start-up in frames
        small: {recordings: 4, length: 8, startup: 2}
        paper: {recordings: 2, length: 500, startup: 160}
  preprocess:
    skip_frames: {simulated: 2, cora: 110, folder: 0}   # warm-up dropped from each recording; paper keeps 340
    height: 240               # pixels; paper
    width: 320                # pixels; paper
  featurize:
    rha: true                 # keep only the relevant heating areas; paper
    alpha: 0.35               # threshold, as a fraction of the hottest level; paper
    seed_size: 3              # pixels, side of the eroding square; paper
    shrink: 1                 # divides both sides of the network's input; paper
    signature:
      cells: 40               # across the frame, each averaged to one level; ours
      smoothing: 1.5          # cells, deviation of the Gaussian over them; ours
      grid: 13                # points a side, laid over the warm body; ours
      faint: 40               # levels added to the peak that the pattern is divided by; ours
      peak_fraction: 0.05     # hottest fraction of the cells, whose mean is the peak; ours
      body_ramp:              # fractions of the peak between which a cell's weight as machine rises from 0 to 1; ours
      - 0.3
      - 0.6
      grid_half_width: 2      # standard deviations of those weights; a uniform body ends at 1.73; ours
  train:
    protocol: auto            # auto (the strictest allowed), specimen, condition, recording, time
    max_folds: 7              # more groups than this share folds; ours
    folds: {simulated: 1, folder: all}   # held-out folds to run; ours
    time_share: 0.3           # of each recording's end that `time` holds out; ours
    time_gap: {bnut: 0, folder: 0.05}   # fraction of a recording dropped before that end; ours
    shuffles: 1               # shuffled splits per trial, for the paper's protocol; ours
    test_share: 0.15          # of shuffled windows; paper
    validation_share: 0.15    # of shuffled frames, and of a `time` split's training part; paper
    trials: 1                 # repeats of every fit, each with the next seed; ours
    seed: 0
    network: paper            # or resnet18, vgg16, resnet50
    filters:                        # per block; paper
    - 16
    - 32
    - 32
    - 32
    - 32
    local_kernel: 3           # pixels, first three blocks; paper
    global_kernel: 5          # pixels, later blocks; paper
    dropout: 0.5              # paper
    learning_rate: 0.001      # Adam; paper
    batch_size: 12            # paper
    epochs: 30                # paper
    augment:
      rotation_deg: 15        # either way; paper
      shift: 0.1              # fraction of width and height; paper
      zoom: 0.15              # either way; paper
      brightness: 0.15        # either way; paper
      noise_sigma: 2.0        # levels; paper
      salt_pepper: 0.1        # fraction of pixels; paper
      noise_share: 0.5        # fraction of images that get the two noises; ours
    signature:
      shrinkages:             # tried, in fractions of a variance; weaker ones fail under noise; ours
      - 0.3
      - 3
      parsimony: 0.1          # models are ranked by Brier score x columns ** this; ours
      brier_offset: 0.005     # added to that score, so the narrowest near-perfect model wins; ours
      widening: 4             # a family may be this many times as wide as the best alone; ours
      averaged: 5             # best models, joined into one; ours
      max_columns: 1200       # the widest families give up their weakest beyond this; ours
      max_validation_rows: 3000   # over all inner folds; ours
    forest:                   # the baseline; ours
      trees: 200
      min_leaf_rows: 1
      max_rows: 2000   # training rows, which bounds the memory
    gate:                     # `diagnose` declines beyond these [below, above] the training range; ours
      trim: 0.02              # fraction of each class's windows left out at either end of that range
      novelty:                # the distance to the predicted class, in the model's feature space
        quantile: 0.9         # of the validation recordings' distances,
        margin: 1.1           # times this factor,
        small_sample_margin: 2   # to which this is added, over their number, is the limit
        max_group_ratio: 2    # a validation fold this many times as distant as the median one is ignored
        class_weight: 0.5     # 0 gives all classes one limit, 1 gives each its own
        leverage: 0.25        # the squared limit grows by this times the speed's squared standard score
        shrinkage: 0.3        # added to the eigenvalues of the features' correlation matrix
        min_separation: 0.25  # lowest limit under `time`, as a fraction of the distance between classes
        recheck_from: 1.1     # from this many median distances, a signal is also tried at other gains and phase orders,
        recheck_ratio: 1.5    # and declined if it is then this many times closer to another class
        unit_recheck_ratio: 1.2   # the same between g and m/s², which no operating point imitates
      facts:                  # stated facts
        speed_tolerance: 0.15 # fraction by which `rpm` and `supply_hz` may lie outside the training range,
        extrapolation: 1      # after it was extended by this many of its own widths, on a log scale,
        max_extrapolation: 2  # but by no more than this factor
        order_tolerance: 0.03 # the same fraction for bearing fault frequencies
      contrast:               # dB
      - 6
      - 12
      scene:                  # where the heat lies, in standard deviations of the frame
      - 0.35
      - 0.35
      background:             # levels
      - 50
      - 50
  evaluate:
    confidence: 0.95          # of the intervals; ours
    seed: 0                   # of the noise below
    perturbations:            # noise in levels, blur as a kernel size in pixels; paper
      noise5: {sigma: 5, mean: 0, blur: 0}
      noise8: {sigma: 8, mean: 0, blur: 0}
      noise15: {sigma: 15, mean: 5, blur: 0}
      blur3: {sigma: 0, mean: 0, blur: 3}
      blur5: {sigma: 0, mean: 0, blur: 5}

timefreq:
  dataset: simulated          # simulated, a public set such as adi, or the path of a directory
  test_dataset:               # null, or a second data set to score on: built in, or a directory
  method: paper               # signature, forest, or the name of a file in methods/
  acquire:
    healthy: healthy          # label of the healthy class in a directory
    encoding:                 # of text files and of the manifest; null detects it
    decimal:                  # "." or ",", for text that could be read either way
    sample_rate:              # Hz, where neither the manifest nor the file states it exactly
    max_missing_fraction: 0.001   # of a channel: isolated missing samples to interpolate; ours
    min_duration_ratio: 0.95  # of the shortest to the longest of a recording's simultaneous files; ours
    duplicate_tolerance: 0.002   # standard deviations by which a copy may differ, through rounding; ours
    quality:                  # when a channel in a directory is refused; ours
      dropout_samples: 100    # a dropout has this many equal samples in a row,
      dropout_fraction: 0.1   # and this fraction of the file
      clipped_samples: 10     # a clipped channel has this many samples at its extreme,
      clipped_fraction: 0.005 # this fraction of the file,
      clipped_ratio: 3        # and this many times the count of the adjacent bin
      quantised_clipped_ratio: 6   # the same, where the extreme is one quantisation step away
      bin_width: 0.01         # of that bin, as a fraction of the channel's range
    grouping:                 # when files in a directory are parts of one run; ours
      min_matches: 3          # files overlap if this many fingerprints match at one offset,
      min_match_fraction: 0.5 # and this fraction of those in the overlap
      break_ratio: 6          # prediction error at a discontinuity, over the largest within the files
      significance: 0.002     # combined p-value below which files continue one another
      min_series_length: 8    # without that evidence, this many files are still one run
      max_variance_ratio: 10  # if the F ratio of their levels, between over within files, is below this
    bench:                    # the simulated data
      size: small             # one of the sizes below
      seed: 0
      sizes:                  # recordings per class; their length and start-up in seconds
        small: {recordings: 5, length: 16, startup: 0}
        paper: {recordings: 7, length: 45, startup: 0}
  preprocess:
    sensors: {simulated: flux, liman: current, folder: all}   # all, or sensors joined by +; paper: flux
    signature_sensors: {simulated: flux, liman: current, folder: all}   # the same for `signature`; ours
    skip_s: 0                 # start-up dropped from each recording; paper
    sample_rate: {simulated: 1000, folder: null}   # Hz to resample to, null for none; paper: 1000
    window_s: {simulated: 5, cwru: 1, folder: 0.5}   # paper: 5
    overlap: {cwru: 0, folder: 0.8}   # fraction of a window; paper: 0.8
    remove_mean: true         # of each window, as a sensor offset can give the label away; ours
    normalise: true           # scale each whole recording to [-1, 1]; paper
    profile:                  # how `gate` below measures spectral lines; ours
      mains_hz:               # lines at their harmonics are hum
      - 50
      - 60
      mains_harmonics: 15
      mains_tolerance: 0.002  # fraction by which the mains frequency may deviate
      min_line_db: 0.5        # a line less far above the highest peak of noise counts as this
  featurize:
    transform: stft           # stft, cwt, fsst or music; paper
    image: dost               # rgb, grey or dost; paper
    size: 64                  # pixels, a power of two; paper
    range_db: 80              # shown below each image's peak; ours
    dost_rendering: real      # real, magnitude or log; ours
    dost_clip: 0.25           # largest coefficient shown, for grey from 0 to 1; ours
    window: 256               # samples, for stft, fsst and music; paper
    hop: 128                  # samples, for stft and music; ours
    wavelet: morlet           # or any continuous wavelet of PyWavelets; paper
    scales: 64                # rows of the cwt; ours
    fsst_beta: 10             # of the Kaiser window; ours
    fsst_hop: 1               # samples; ours
    music_order: 16           # size of the signal subspace; ours
    music_grid: 256           # frequencies around the unit circle; ours
    signature:
      bands: 64               # up to half the sample rate, narrowest at the low end; ours
      harmonics: 8            # of the shaft speed and of the supply; ours
      speed_tolerance: 0.03   # fraction by which the shaft may differ from `rpm`; ours
      speed_harmonics: 6      # of the shaft, from which its speed is estimated; ours
      speed_min_snr: 10       # power over the median floor from which such a harmonic counts; ours
      envelope:
        bands:                                    # demodulated, in fractions of half the sample rate; ours
        - - 0
          - 1
        - - 0.33
          - 0.67
        - - 0.5
          - 1
        whitening_hz: 100     # width over which the spectrum is whitened; ours
        harmonics: 3          # of each bearing fault frequency; ours
        slip: 0.01            # fraction by which a fault frequency may deviate; ours
        log_knee: 0.1         # fraction of its mean below which the log-envelope is linear; ours
        ball_hump:            # range around each BSF harmonic, in multiples of BSF; ours
        - -0.07
        - 0.03
        ball_background:      # the range to either side that it is compared with; ours
        - 0.2
        - 0.5
        other_orders:         # range searched for another bearing's fault frequency; ours
        - 2.5
        - 7
        shaft_margin: 0.02    # orders around each shaft harmonic that the search skips; ours
        slip_margin: 1.5      # multiples of `slip` around this bearing's frequencies that it skips; ours
      invariant:              # the features that carry over between machines; ours
        use: auto             # auto (with a test_dataset, or under the protocol specimen), always or never
        speed_tolerance: 0.11 # fraction by which the shaft may differ from `rpm`
        mains_hz:             # a peak at their harmonics is less likely to be the shaft's
        - 50
        - 60
        whitening_hz: 200     # width over which the spectrum is whitened
        max_tone_snr: 10      # whitening limits a tone to this times the noise floor's power
        lowest_hz: 750        # where the demodulated bands start; at most an eighth of the sample rate
        band_width_hz: 2000
        log_knee: 0.1         # as above, for the ball hump
        min_peak_snr: 3       # times the noise floor's power, subtracted from the envelope spectrum
        order_tolerance: 0.015   # fraction by which a fault frequency may deviate, beyond the speed's error
        half_depth: 0.15      # modulation depth at which a feature reaches half of its range
        dominance: 8          # each race is weighted by this power of its depth
  train:
    protocol: auto            # auto (the strictest allowed), specimen, condition, recording, time
    max_folds: 7              # more groups than this share folds; ours
    folds: {simulated: 1, cwru: 2, folder: all}   # held-out folds to run; ours
    time_share: 0.3           # of each recording's end that `time` holds out; ours
    time_gap: 0.05            # fraction of a recording dropped before that end; ours
    shuffles: 1               # shuffled splits per trial, for the paper's protocol; ours
    test_share: 0.2           # of shuffled windows; paper
    validation_share: 0.2     # of shuffled windows, and of a `time` split's training part; paper
    trials: 1                 # repeats of every fit, each with the next seed; ours
    seed: 0
    filters: 8                # in both convolutions; paper
    kernel: 3                 # pixels; paper
    learning_rate: 0.001      # SGD; paper
    momentum: 0.9             # ours
    weight_decay: 0.0001      # ours
    batch_size: 30            # paper
    epochs: 5                 # paper
    signature:
      shrinkages:                          # tried, in fractions of a variance within classes; ours
      - 0.0001
      - 0.01
      - 0.3
      - 3
      parsimony: 0.1          # models are ranked by Brier score x columns ** this; ours
      brier_offset: 0.005     # added to that score, so the narrowest near-perfect model wins; ours
      widening: 4             # a family may be this many times as wide as the best alone; ours
      averaged: 5             # best models, joined into one; ours
      max_columns: 1200       # the widest families give up their weakest beyond this; ours
      max_validation_rows: 3000   # over all inner folds; ours
    forest:                   # the baseline; ours
      trees: 200
      min_leaf_rows: 1
      max_rows: 10000   # training rows, which bounds the memory
    gate:                     # `diagnose` declines beyond these [below, above] the training range; ours
      trim: 0.02              # fraction of each class's windows left out at either end of that range
      novelty:                # the distance to the predicted class, in the model's feature space
        quantile: 0.9         # of the validation recordings' distances,
        margin: 1.1           # times this factor,
        small_sample_margin: 2   # to which this is added, over their number, is the limit
        max_group_ratio: 2    # a validation fold this many times as distant as the median one is ignored
        class_weight: 0.5     # 0 gives all classes one limit, 1 gives each its own
        leverage: 0.25        # the squared limit grows by this times the speed's squared standard score
        shrinkage: 0.3        # added to the eigenvalues of the features' correlation matrix
        min_separation: 0.25  # lowest limit under `time`, as a fraction of the distance between classes
        recheck_from: 1.1     # from this many median distances, a signal is also tried at other gains and phase orders,
        recheck_ratio: 1.5    # and declined if it is then this many times closer to another class
        unit_recheck_ratio: 1.2   # the same between g and m/s², which no operating point imitates
      facts:                  # stated facts
        speed_tolerance: 0.15 # fraction by which `rpm` and `supply_hz` may lie outside the training range,
        extrapolation: 1      # after it was extended by this many of its own widths, on a log scale,
        max_extrapolation: 2  # but by no more than this factor
        order_tolerance: 0.03 # the same fraction for bearing fault frequencies
      stuck:                  # fraction of samples that repeat the one before
      - 1
      - 0.2
      level:                  # dB
      - 10
      - 20
      lines:                  # halvings or doublings of the clearest line's dB above noise
      - 1
      - 4
      beyond_hum:             # the same, without the harmonics of 50 and 60 Hz
      - 1
      - 4
      flatness:               # dB
      - 10
      - 6
      floor:                  # dB, of the spectrum between the lines
      - 10
      - 20
      shape:                  # dB, over the octaves
      - 6
      - 6
  evaluate:
    confidence: 0.95          # of the intervals; ours

gramian:
  dataset: simulated          # simulated, a public set such as itsc, or the path of a directory
  test_dataset:               # null, or a second data set to score on: built in, or a directory
  method: paper               # signature, forest, or the name of a file in methods/
  acquire:
    healthy: healthy          # label of the healthy class in a directory
    encoding:                 # of text files and of the manifest; null detects it
    decimal:                  # "." or ",", for text that could be read either way
    sample_rate:              # Hz, where neither the manifest nor the file states it exactly
    max_missing_fraction: 0.001   # of a channel: isolated missing samples to interpolate; ours
    min_duration_ratio: 0.95  # of the shortest to the longest of a recording's simultaneous files; ours
    duplicate_tolerance: 0.002   # standard deviations by which a copy may differ, through rounding; ours
    quality:                  # when a channel in a directory is refused; ours
      dropout_samples: 100    # a dropout has this many equal samples in a row,
      dropout_fraction: 0.1   # and this fraction of the file
      clipped_samples: 10     # a clipped channel has this many samples at its extreme,
      clipped_fraction: 0.005 # this fraction of the file,
      clipped_ratio: 3        # and this many times the count of the adjacent bin
      quantised_clipped_ratio: 6   # the same, where the extreme is one quantisation step away
      bin_width: 0.01         # of that bin, as a fraction of the channel's range
    grouping:                 # when files in a directory are parts of one run; ours
      min_matches: 3          # files overlap if this many fingerprints match at one offset,
      min_match_fraction: 0.5 # and this fraction of those in the overlap
      break_ratio: 6          # prediction error at a discontinuity, over the largest within the files
      significance: 0.002     # combined p-value below which files continue one another
      min_series_length: 8    # without that evidence, this many files are still one run
      max_variance_ratio: 10  # if the F ratio of their levels, between over within files, is below this
    bench:                    # the simulated data
      size: small             # one of the sizes below
      seed: 0
      sizes:                  # recordings per class; their length and start-up in seconds
        small: {recordings: 10, length: 1, startup: 0}
        paper: {recordings: 38000, length: 1, startup: 0}
  preprocess:
    sensors: {liman: current, folder: all}   # all, or sensors joined by +; paper: current
    signature_sensors: {liman: current, folder: all}   # the same for `signature`; ours
    skip_s: 0                 # start-up dropped from each recording; paper
    sample_rate:              # Hz to resample to, null for none; paper
    window_s: {simulated: 0.05, aihub: 0.05, adi: 0.5, cwru: 1, folder: 0.1}   # a few cycles; ours
    overlap: 0                # fraction of a window; ours
    remove_mean: true         # of each window, as a sensor offset can give the label away; ours
    profile:                  # how `gate` below measures spectral lines; ours
      mains_hz:               # lines at their harmonics are hum
      - 50
      - 60
      mains_harmonics: 15
      mains_tolerance: 0.002  # fraction by which the mains frequency may deviate
      min_line_db: 0.5        # a line less far above the highest peak of noise counts as this
  featurize:
    inputs: gasf+gadf         # rp, gasf, gadf or mtf, joined by +; paper
    fuse: false               # average the images into one input; paper
    points: 50                # side of an image; paper
    scaling: window           # to [-1, 1]: a window's channels together, or each `channel`; ours
    rp_threshold: 0.2         # distance on that scale; ours
    rp_dimension: 1           # of the embedding; ours
    rp_delay: 1               # points; ours
    mtf_bins: 5               # quantiles; ours
    signature:
      bands: 64               # up to half the sample rate, narrowest at the low end; ours
      harmonics: 8            # of the shaft speed and of the supply; ours
      speed_tolerance: 0.03   # fraction by which the shaft may differ from `rpm`; ours
      speed_harmonics: 6      # of the shaft, from which its speed is estimated; ours
      speed_min_snr: 10       # power over the median floor from which such a harmonic counts; ours
      envelope:
        bands:                                    # demodulated, in fractions of half the sample rate; ours
        - - 0
          - 1
        - - 0.33
          - 0.67
        - - 0.5
          - 1
        whitening_hz: 100     # width over which the spectrum is whitened; ours
        harmonics: 3          # of each bearing fault frequency; ours
        slip: 0.01            # fraction by which a fault frequency may deviate; ours
        log_knee: 0.1         # fraction of its mean below which the log-envelope is linear; ours
        ball_hump:            # range around each BSF harmonic, in multiples of BSF; ours
        - -0.07
        - 0.03
        ball_background:      # the range to either side that it is compared with; ours
        - 0.2
        - 0.5
        other_orders:         # range searched for another bearing's fault frequency; ours
        - 2.5
        - 7
        shaft_margin: 0.02    # orders around each shaft harmonic that the search skips; ours
        slip_margin: 1.5      # multiples of `slip` around this bearing's frequencies that it skips; ours
      invariant:              # the features that carry over between machines; ours
        use: auto             # auto (with a test_dataset, or under the protocol specimen), always or never
        speed_tolerance: 0.11 # fraction by which the shaft may differ from `rpm`
        mains_hz:             # a peak at their harmonics is less likely to be the shaft's
        - 50
        - 60
        whitening_hz: 200     # width over which the spectrum is whitened
        max_tone_snr: 10      # whitening limits a tone to this times the noise floor's power
        lowest_hz: 750        # where the demodulated bands start; at most an eighth of the sample rate
        band_width_hz: 2000
        log_knee: 0.1         # as above, for the ball hump
        min_peak_snr: 3       # times the noise floor's power, subtracted from the envelope spectrum
        order_tolerance: 0.015   # fraction by which a fault frequency may deviate, beyond the speed's error
        half_depth: 0.15      # modulation depth at which a feature reaches half of its range
        dominance: 8          # each race is weighted by this power of its depth
  train:
    fault: {simulated: bearing, aihub: bearing, folder: all}   # one against healthy (paper), or all
    protocol: auto            # auto (the strictest allowed), specimen, condition, recording, time
    max_folds: 7              # more groups than this share folds; ours
    folds: {simulated: 1, cwru: 2, folder: all}   # held-out folds to run; ours
    time_share: 0.3           # of each recording's end that `time` holds out; ours
    time_gap: 0.05            # fraction of a recording dropped before that end; ours
    shuffles: 1               # shuffled splits per trial, for the paper's protocol; ours
    test_share: 0.24          # of shuffled windows; paper
    validation_share: 0.06    # of shuffled windows, and of a `time` split's training part; paper
    trials: 1                 # repeats of every fit, each with the next seed; ours
    seed: 0
    merge: concatenate        # or add, average; paper
    filters:                  # paper
    - 32
    - 64
    kernel: 3                 # pixels; paper
    dense_units: 256          # paper
    dropout: 0.5              # paper
    learning_rate: 0.001      # Adam; paper
    batch_size: 32            # ours
    epochs: 20                # at most; ours
    patience: 4               # epochs without a lower validation loss; ours
    signature:
      shrinkages:                          # tried, in fractions of a variance within classes; ours
      - 0.0001
      - 0.01
      - 0.3
      - 3
      parsimony: 0.2          # models are ranked by Brier score x columns ** this; ours
      brier_offset: 0.005     # added to that score, so the narrowest near-perfect model wins; ours
      widening: 4             # a family may be this many times as wide as the best alone; ours
      averaged: 5             # best models, joined into one; ours
      max_columns: 1200       # the widest families give up their weakest beyond this; ours
      max_validation_rows: 3000   # over all inner folds; ours
    forest:                   # the baseline; ours
      trees: 200
      min_leaf_rows: 1
      max_rows: 20000   # training rows, which bounds the memory
    gate:                     # `diagnose` declines beyond these [below, above] the training range; ours
      trim: 0.02              # fraction of each class's windows left out at either end of that range
      novelty:                # the distance to the predicted class, in the model's feature space
        quantile: 0.9         # of the validation recordings' distances,
        margin: 1.1           # times this factor,
        small_sample_margin: 2   # to which this is added, over their number, is the limit
        max_group_ratio: 2    # a validation fold this many times as distant as the median one is ignored
        class_weight: 0.5     # 0 gives all classes one limit, 1 gives each its own
        leverage: 0.25        # the squared limit grows by this times the speed's squared standard score
        shrinkage: 0.3        # added to the eigenvalues of the features' correlation matrix
        min_separation: 0.25  # lowest limit under `time`, as a fraction of the distance between classes
        recheck_from: 1.1     # from this many median distances, a signal is also tried at other gains and phase orders,
        recheck_ratio: 1.5    # and declined if it is then this many times closer to another class
        unit_recheck_ratio: 1.2   # the same between g and m/s², which no operating point imitates
      facts:                  # stated facts
        speed_tolerance: 0.15 # fraction by which `rpm` and `supply_hz` may lie outside the training range,
        extrapolation: 1      # after it was extended by this many of its own widths, on a log scale,
        max_extrapolation: 2  # but by no more than this factor
        order_tolerance: 0.03 # the same fraction for bearing fault frequencies
      stuck:                  # fraction of samples that repeat the one before
      - 1
      - 0.2
      level:                  # dB
      - 10
      - 20
      lines:                  # halvings or doublings of the clearest line's dB above noise
      - 1
      - 4
      beyond_hum:             # the same, without the harmonics of 50 and 60 Hz
      - 1
      - 4
      flatness:               # dB
      - 10
      - 6
      floor:                  # dB, of the spectrum between the lines
      - 10
      - 20
      shape:                  # dB, over the octaves
      - 6
      - 6
  evaluate:
    confidence: 0.95          # of the intervals; ours

ensemble:
  dataset: simulated          # simulated, a public set such as cwru, or the path of a directory
  test_dataset:               # null, or a second data set to score on: built in, or a directory
  method: paper               # signature, forest, or the name of a file in methods/
  acquire:
    healthy: healthy          # label of the healthy class in a directory
    encoding:                 # of text files and of the manifest; null detects it
    decimal:                  # "." or ",", for text that could be read either way
    sample_rate:              # Hz, where neither the manifest nor the file states it exactly
    max_missing_fraction: 0.001   # of a channel: isolated missing samples to interpolate; ours
    min_duration_ratio: 0.95  # of the shortest to the longest of a recording's simultaneous files; ours
    duplicate_tolerance: 0.002   # standard deviations by which a copy may differ, through rounding; ours
    quality:                  # when a channel in a directory is refused; ours
      dropout_samples: 100    # a dropout has this many equal samples in a row,
      dropout_fraction: 0.1   # and this fraction of the file
      clipped_samples: 10     # a clipped channel has this many samples at its extreme,
      clipped_fraction: 0.005 # this fraction of the file,
      clipped_ratio: 3        # and this many times the count of the adjacent bin
      quantised_clipped_ratio: 6   # the same, where the extreme is one quantisation step away
      bin_width: 0.01         # of that bin, as a fraction of the channel's range
    grouping:                 # when files in a directory are parts of one run; ours
      min_matches: 3          # files overlap if this many fingerprints match at one offset,
      min_match_fraction: 0.5 # and this fraction of those in the overlap
      break_ratio: 6          # prediction error at a discontinuity, over the largest within the files
      significance: 0.002     # combined p-value below which files continue one another
      min_series_length: 8    # without that evidence, this many files are still one run
      max_variance_ratio: 10  # if the F ratio of their levels, between over within files, is below this
    bench:                    # the simulated data
      size: small             # one of the sizes below
      seed: 0
      sizes:                  # recordings per class; their length and start-up in seconds
        small: {recordings: 8, length: 18, startup: 10}
        paper: {recordings: 10, length: 48, startup: 10}
  preprocess:
    sensors: {simulated: flux+vibration, lapisco: flux+vibration, liman: current,
      folder: all}                                                                               # or joined by +; paper: flux+vibration
    signature_sensors: {liman: current, folder: all}   # the same for `signature`; ours
    skip_s: {simulated: 10, folder: 0}   # start-up dropped from each recording; paper: 10
    sample_rate:              # Hz to resample to, null for none; paper
    window_s: {itsc: 0.1, cwru: 1, folder: 0.5}   # paper: 0.5
    overlap: {itsc: 0, cwru: 0, folder: 0.2}   # fraction of a window; paper: 0.2
    remove_mean: true         # of each window, as a sensor offset can give the label away; ours
    profile:                  # how `gate` below measures spectral lines; ours
      mains_hz:               # lines at their harmonics are hum
      - 50
      - 60
      mains_harmonics: 15
      mains_tolerance: 0.002  # fraction by which the mains frequency may deviate
      min_line_db: 0.5        # a line less far above the highest peak of noise counts as this
  featurize:
    entropy: shannon          # the paper's equation, or `sample`, its name
    entropy_bins: 32          # of Shannon's histogram; ours
    entropy_order: 2          # template length of sample entropy; ours
    entropy_tolerance: 0.2    # of sample entropy, in standard deviations; ours
    signature:
      bands: 64               # up to half the sample rate, narrowest at the low end; ours
      harmonics: 8            # of the shaft speed and of the supply; ours
      speed_tolerance: 0.03   # fraction by which the shaft may differ from `rpm`; ours
      speed_harmonics: 6      # of the shaft, from which its speed is estimated; ours
      speed_min_snr: 10       # power over the median floor from which such a harmonic counts; ours
      envelope:
        bands:                                    # demodulated, in fractions of half the sample rate; ours
        - - 0
          - 1
        - - 0.33
          - 0.67
        - - 0.5
          - 1
        whitening_hz: 100     # width over which the spectrum is whitened; ours
        harmonics: 3          # of each bearing fault frequency; ours
        slip: 0.01            # fraction by which a fault frequency may deviate; ours
        log_knee: 0.1         # fraction of its mean below which the log-envelope is linear; ours
        ball_hump:            # range around each BSF harmonic, in multiples of BSF; ours
        - -0.07
        - 0.03
        ball_background:      # the range to either side that it is compared with; ours
        - 0.2
        - 0.5
        other_orders:         # range searched for another bearing's fault frequency; ours
        - 2.5
        - 7
        shaft_margin: 0.02    # orders around each shaft harmonic that the search skips; ours
        slip_margin: 1.5      # multiples of `slip` around this bearing's frequencies that it skips; ours
      invariant:              # the features that carry over between machines; ours
        use: auto             # auto (with a test_dataset, or under the protocol specimen), always or never
        speed_tolerance: 0.11 # fraction by which the shaft may differ from `rpm`
        mains_hz:             # a peak at their harmonics is less likely to be the shaft's
        - 50
        - 60
        whitening_hz: 200     # width over which the spectrum is whitened
        max_tone_snr: 10      # whitening limits a tone to this times the noise floor's power
        lowest_hz: 750        # where the demodulated bands start; at most an eighth of the sample rate
        band_width_hz: 2000
        log_knee: 0.1         # as above, for the ball hump
        min_peak_snr: 3       # times the noise floor's power, subtracted from the envelope spectrum
        order_tolerance: 0.015   # fraction by which a fault frequency may deviate, beyond the speed's error
        half_depth: 0.15      # modulation depth at which a feature reaches half of its range
        dominance: 8          # each race is weighted by this power of its depth
  train:
    protocol: auto            # auto (the strictest allowed), specimen, condition, recording, time
    max_folds: 7              # more groups than this share folds; ours
    folds: {simulated: 1, cwru: 10, folder: all}   # held-out folds to run; ours
    time_share: 0.3           # of each recording's end that `time` holds out; ours
    time_gap: 0.05            # fraction of a recording dropped before that end; ours
    shuffles: 1               # shuffled splits per trial, for the paper's protocol; ours
    test_share: 0.3           # of shuffled windows; paper
    validation_share: 0.14    # of shuffled windows, and of a `time` split's training part; ours
    trials: 1                 # repeats of every fit, each with the next seed; ours
    seed: 0
    bags: 10                  # SVMs that vote; 1 is a single SVM on all rows; ours
    max_rows: 2000            # per SVM; ours
    penalty: 10               # C of the RBF SVM; ours
    gamma: 1.0                # kernel width, times 1 / number of features; ours
    search:                   # the genetic selection of features and bagging seed
      population: 20          # paper
      generations: 15         # paper
      mutation: 0.1           # chance per feature; paper
      tournament: 3           # paper
      crossover: 0.8          # chance of uniform crossover; ours
      elite: 1                # best individuals kept; ours
    signature:
      shrinkages:                          # tried, in fractions of a variance within classes; ours
      - 0.0001
      - 0.01
      - 0.3
      - 3
      parsimony: 0.2          # models are ranked by Brier score x columns ** this; ours
      brier_offset: 0.005     # added to that score, so the narrowest near-perfect model wins; ours
      widening: 4             # a family may be this many times as wide as the best alone; ours
      averaged: 5             # best models, joined into one; ours
      max_columns: 1200       # the widest families give up their weakest beyond this; ours
      max_validation_rows: 3000   # over all inner folds; ours
    forest:                   # the baseline; ours
      trees: 200
      min_leaf_rows: 1
      max_rows: 20000   # training rows, which bounds the memory
    gate:                     # `diagnose` declines beyond these [below, above] the training range; ours
      trim: 0.02              # fraction of each class's windows left out at either end of that range
      novelty:                # the distance to the predicted class, in the model's feature space
        quantile: 0.9         # of the validation recordings' distances,
        margin: 1.1           # times this factor,
        small_sample_margin: 2   # to which this is added, over their number, is the limit
        max_group_ratio: 2    # a validation fold this many times as distant as the median one is ignored
        class_weight: 0.5     # 0 gives all classes one limit, 1 gives each its own
        leverage: 0.25        # the squared limit grows by this times the speed's squared standard score
        shrinkage: 0.3        # added to the eigenvalues of the features' correlation matrix
        min_separation: 0.25  # lowest limit under `time`, as a fraction of the distance between classes
        recheck_from: 1.1     # from this many median distances, a signal is also tried at other gains and phase orders,
        recheck_ratio: 1.5    # and declined if it is then this many times closer to another class
        unit_recheck_ratio: 1.2   # the same between g and m/s², which no operating point imitates
      facts:                  # stated facts
        speed_tolerance: 0.15 # fraction by which `rpm` and `supply_hz` may lie outside the training range,
        extrapolation: 1      # after it was extended by this many of its own widths, on a log scale,
        max_extrapolation: 2  # but by no more than this factor
        order_tolerance: 0.03 # the same fraction for bearing fault frequencies
      stuck:                  # fraction of samples that repeat the one before
      - 1
      - 0.2
      level:                  # dB
      - 10
      - 20
      lines:                  # halvings or doublings of the clearest line's dB above noise
      - 1
      - 4
      beyond_hum:             # the same, without the harmonics of 50 and 60 Hz
      - 1
      - 4
      flatness:               # dB
      - 10
      - 6
      floor:                  # dB, of the spectrum between the lines
      - 10
      - 20
      shape:                  # dB, over the octaves
      - 6
      - 6
  evaluate:
    confidence: 0.95          # of the intervals; ours
    tsne_perplexity: 30       # of the 3-D map; ours
    tsne_rows: 300            # drawn on that map at most; ours
    seed: 0                   # of that map

# The built-in model that `make public` rebuilds. All values are ours.
bearing:
  analysis:
    min_sample_rate: 10000    # Hz
    min_revolutions: 5        # of the shaft, in a recording
    min_seconds: 0.2          # of a recording
    window_s: 2.5             # a window lasts about this long,
    window_revolutions: 60    # or this many revolutions if that is longer
    speed_tolerance: 0.11     # fraction by which the shaft may differ from `rpm`
    max_speed_ramp: 0.16      # fraction by which the speed may change within a window
    mains_hz:                 # their harmonics never count, nor do those of `supply_hz`
    - 50
    - 60
    max_motor_slip: 0.06      # an inverter modulates up to this fraction above even orders
    lowest_hz: 750            # where the demodulated bands start
    band_width_hz: 2000       # wider only for fault frequencies that need it
    max_tone_snr: 10          # whitening limits a tone to this times the noise floor's power
    min_peak_snr: 9           # power over the floor that an envelope peak must exceed
    order_tolerance: 0.02     # fraction by which a series may differ from its kinematic order
    cage_slip: 0.025          # further fraction by which the cage may lag
  decision:
    limit_margin: 1.15        # the depth limit, over the deepest race series of a healthy machine
    healthy_fraction: 0.85    # of that limit, which `healthy` must stay under
    min_dominance: 0.7        # a part's series, over the strongest series at any order
    min_sideband_ratio: 0.05  # shaft sideband over carrier, that an inner race needs
    min_cage_sideband_ratio: 0.25  # cage sideband over carrier, that a ball's series needs
    min_ball_revolutions: 15  # in a window, to resolve the cage frequency
    max_sideband_ratio: 0.55  # stronger shaft sidebands suggest looseness, and reduce the depth
    max_inner_sideband_ratio: 0.75  # the same for an inner race, which has its own
    inverter_factor: 2        # times the limit, for a series at an inverter's order if `supply_hz` is unknown
    smooth_factor: 1.3        # times the limit, for modulation without sharp impacts
    max_smooth_kurtosis: 1    # spectral kurtosis up to which modulation is smooth
    max_healthy_kurtosis: 2   # spectral kurtosis up to which it may answer `healthy`
    kurtosis_limit: 5         # spectral kurtosis at which irregular impacts have strength 1
    min_resonance_db: -35     # noise at 2 to 4 kHz over that below 1 kHz; less is low-pass filtered
    max_resonance_db: 10      # more suggests a rough bearing, and prevents `healthy`
    min_high_frequency_fraction: 0.005  # of the power, broadband above 1 kHz, in acceleration
    max_clipped_fraction: 0.002  # of the samples, for `healthy`
    healthy_min_seconds: 0.9  # `healthy` needs a recording this long,
    healthy_min_revolutions: 15  # and of this many revolutions

# How `diagnose` and `assess` read files, unless an option says otherwise. All values are ours.
inputs:
  max_missing_fraction: 0.001 # of a channel: isolated missing samples to interpolate

assessment:                   # motordiag assess; docs/assess.md explains each check
  healthy: healthy            # the label of a motor's baseline recordings
  quality:                    # when a channel is dead or clipped, and so never normal; ours
    dropout_samples: 100      # a dropout has this many equal samples in a row,
    dropout_fraction: 0.1     # and this fraction of the file
    clipped_samples: 10       # a clipped channel has this many samples at its extreme,
    clipped_fraction: 0.005   # this fraction of the file,
    clipped_ratio: 3          # and this many times the count of the adjacent bin
    quantised_clipped_ratio: 6 # the same, where the extreme is one quantisation step away
    bin_width: 0.01           # of that bin, as a fraction of the channel's range
  vibration_severity:         # zone boundaries A/B, B/C, C/D in mm/s RMS; C warns and D alarms
    band_hz:                  # ISO 10816-3
    - 10
    - 1000
    slow_rpm: 600             # below it, the band starts at slow_low_hz; ISO 10816-3
    slow_low_hz: 2            # ISO 10816-3
    medium_kw:                # group 2; ISO 10816-3
    - 15
    - 300
    small:                    # class I; ISO 10816-1
    - 0.71
    - 1.8
    - 4.5
    medium:                   # group 2; ISO 10816-3
      rigid:
      - 1.4
      - 2.8
      - 4.5
      flexible:
      - 2.3
      - 4.5
      - 7.1
    large:                    # group 1; ISO 10816-3
      rigid:
      - 2.3
      - 4.5
      - 7.1
      flexible:
      - 3.5
      - 7.1
      - 11
  rotor_bars:
    warning: -50              # dB; between no broken bar (-55) and one (-46) in Treml et al.'s set
    alarm: -40                # dB; two broken bars in that set
    min_load: 0.3             # of the rated slip; below it, broken bars carry little current; ours
    max_load: 1.5             # of the rated slip; bounds the speed search; ours
    typical_rated_slip: 0.03  # stands in for rated_rpm in min_load; ours
    max_slip: 0.1             # bounds the speed search without rated_rpm; ours
    min_slip_probability: 0.95  # that the measured slip is the true one; ours
  current_unbalance:
    warning: 10               # percent; sound motors of itsc and liman reach 7; ours
    alarm: 20                 # percent; 30% of a phase's turns shorted in itsc; ours
    max_zero_sequence: 20     # percent; more is a wiring fault, as one dead clamp gives 50; ours
  temperature:
    alpha: 0.35               # heating areas' threshold, as a fraction of the peak rise; thermal paper
    seed_size: 3              # pixels, side of the eroding square; thermal paper
    min_rise_k: 2             # a frame with less contrast shows no running motor; ours
  baseline:
    warning: 5                # standard deviations; ours
    alarm: 10                 # standard deviations; ours
    min_recordings: 3         # per sensor and operating point; ours
    speed_tolerance: 0.05     # speeds this close are one operating point; ours
    load_tolerance: 0.15      # the same for the current's amplitude, without `condition`; ours
    decrease_weight: 0.5      # a falling level counts this much, and never alarms; ours
    stopped_db: 15            # a fall of the overall level that means a stopped motor; ours
    min_deviation:            # three recordings underestimate the scatter between days
      band_db: 1.5            # warns at 7.5 dB, about one ISO 10816 zone (8 dB); ours
      order_db: 1.2           # shaft orders and the overall level; warns at a doubling; ours
      sideband_db: 1          # current and flux, against the supply line, so gain cancels; ours
      supply_harmonic_db: 3   # the grid's distortion varies through the day; ours
      negative_sequence_percent: 1  # the supply's unbalance varies too; ours
      temperature_k: 1.5      # warns at 7.5 K and alarms at 15 K over the baseline; ours
  trend:
    min_recordings: 4         # the fewest whose order can be significant; ours
    min_rise: 4               # standard deviations of the baseline, over the interval; ours
    min_z_score: 1.645        # Mann-Kendall test, one-sided at 5%
    lasting_recordings: 2     # consecutive warnings that make a lasting one; ours
