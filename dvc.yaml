# Every study runs the same stages. A stage depends on the code that can change its output, and a
# test checks these lists against its imports, so a change to one study reruns no other.
vars:
  - studies: [thermal, timefreq, gramian, ensemble]

stages:
  # `dvc exp run` resets every cached output before the first stage. So no directory is cached as
  # an output, and this stage runs before anything is deleted. The run cache still restores them.
  protect:
    desc: Stop before DVC deletes a stage's output that holds a data set
    cmd: python src/protect.py params.yaml data/protected.txt
    deps:
      # The whole file: DVC fails on a listed key that a user's params.yaml lacks.
      - params.yaml
      - src/protect.py
      - src/motordiag/stages/protect.py
    outs:
      - data/protected.txt: {cache: false, persist: true}

  configure:
    foreach: ${studies}
    do:
      desc: Check the study's parameters, and give each stage its own
      cmd: python src/configure.py params.yaml ${item} data/${item}
      params:
        - ${item}
      deps:
        - data/protected.txt
        - methods
        - requirements.txt
        - src/configure.py
        - src/motordiag/arrays.py
        - src/motordiag/config.py
        - src/motordiag/layout.py
        - src/motordiag/stages/configure.py
        - src/motordiag/studies/${item}
        - src/motordiag/studies/core
        - src/motordiag/studies/methods
        - src/motordiag/transforms
      outs:
        - data/${item}/settings/acquire.json: {cache: false, persist: true}
        - data/${item}/settings/preprocess.json: {cache: false, persist: true}
        - data/${item}/settings/featurize.json: {cache: false, persist: true}
        - data/${item}/settings/train.json: {cache: false, persist: true}
        - data/${item}/settings/evaluate.json: {cache: false, persist: true}
        - data/${item}/method.py: {cache: false, persist: true}

  acquire:
    foreach: ${studies}
    do:
      desc: Simulate, download or read the recordings
      cmd: >-
        python src/acquire.py data/${item}/settings/acquire.json
        data/${item}/source data/${item}/raw
      deps:
        - data/${item}/settings/acquire.json
        - data/${item}/source
        - data/${item}/test_source
        - data/${item}/palette.csv
        - requirements.txt
        - src/acquire.py
        - src/motordiag/arrays.py
        - src/motordiag/config.py
        - src/motordiag/datasets
        - src/motordiag/layout.py
        - src/motordiag/readers
        - src/motordiag/stages/acquire.py
        - src/motordiag/studies/${item}/simulated.py
        - src/motordiag/studies/core
        - src/motordiag/transforms
      outs:
        - data/${item}/raw: {cache: false}

  preprocess:
    foreach: ${studies}
    do:
      desc: Cut the recordings into windows
      cmd: >-
        python src/preprocess.py data/${item}/settings/preprocess.json
        data/${item}/raw data/${item}/windows
      deps:
        - data/${item}/settings/preprocess.json
        - data/${item}/raw
        - requirements.txt
        - src/preprocess.py
        - src/motordiag/arrays.py
        - src/motordiag/config.py
        - src/motordiag/datasets/store.py
        - src/motordiag/layout.py
        - src/motordiag/stages/preprocess.py
        - src/motordiag/studies/${item}
        - src/motordiag/studies/core
        - src/motordiag/transforms
      outs:
        - data/${item}/windows: {cache: false}

  featurize:
    foreach: ${studies}
    do:
      desc: Turn the windows into features or images
      cmd: >-
        python src/featurize.py data/${item}/settings/featurize.json
        data/${item}/windows data/${item}/features
      deps:
        - data/${item}/settings/featurize.json
        - data/${item}/method.py
        - data/${item}/windows
        - requirements.txt
        - src/featurize.py
        - src/motordiag/arrays.py
        - src/motordiag/bearing/geometry.py
        - src/motordiag/config.py
        - src/motordiag/datasets/store.py
        - src/motordiag/evaluation/splits.py
        - src/motordiag/layout.py
        - src/motordiag/stages/featurize.py
        - src/motordiag/studies/${item}
        - src/motordiag/studies/core
        - src/motordiag/studies/methods
        - src/motordiag/transforms
      outs:
        - data/${item}/features: {cache: false}

  train:
    foreach: ${studies}
    do:
      desc: Fit and export a model for every fold and trial
      cmd: >-
        python src/train.py data/${item}/settings/train.json
        data/${item}/features data/${item}/folds data/${item}/model.onnx
      deps:
        - data/${item}/settings/train.json
        - data/${item}/method.py
        - data/${item}/features
        - requirements.txt
        - src/train.py
        - src/motordiag/arrays.py
        - src/motordiag/bearing/geometry.py
        - src/motordiag/config.py
        - src/motordiag/datasets/store.py
        - src/motordiag/evaluation
        - src/motordiag/layout.py
        - src/motordiag/models
        - src/motordiag/stages/fit.py
        - src/motordiag/stages/fit_checks.py
        - src/motordiag/stages/train.py
        - src/motordiag/studies/${item}
        - src/motordiag/studies/core
        - src/motordiag/studies/methods
        - src/motordiag/transforms
      outs:
        - data/${item}/folds: {cache: false}
        - data/${item}/model.onnx

  evaluate:
    foreach: ${studies}
    do:
      desc: Score the exported models and plot the report
      cmd: python src/evaluate.py data/${item}/settings/evaluate.json data/${item} reports/${item}
      deps:
        - data/${item}/settings/evaluate.json
        - data/${item}/method.py
        - data/${item}/windows
        - data/${item}/features
        - data/${item}/folds
        - data/${item}/model.onnx
        - requirements.txt
        - src/evaluate.py
        - src/motordiag/arrays.py
        - src/motordiag/bearing/geometry.py
        - src/motordiag/config.py
        - src/motordiag/datasets/store.py
        - src/motordiag/evaluation
        - src/motordiag/layout.py
        - src/motordiag/models
        - src/motordiag/plotting
        - src/motordiag/stages
        - src/motordiag/studies/${item}
        - src/motordiag/studies/core
        - src/motordiag/studies/methods
        - src/motordiag/transforms
      outs:
        - reports/${item}: {cache: false}

  report:
    desc: Gather the studies' reports into one page
    cmd: >-
      python src/report.py reports/index.html
      reports/thermal reports/timefreq reports/gramian reports/ensemble
    deps:
      - reports/thermal
      - reports/timefreq
      - reports/gramian
      - reports/ensemble
      - requirements.txt
      - src/report.py
      - src/motordiag/evaluation
      - src/motordiag/layout.py
      - src/motordiag/reporting
    outs:
      - reports/index.html: {cache: false}

metrics:
  - reports/thermal/metrics.json
  - reports/timefreq/metrics.json
  - reports/gramian/metrics.json
  - reports/ensemble/metrics.json

plots:
  - thermal confusion:
      template: reports/templates/confusion.json
      x: predicted
      y: {reports/thermal/confusion.csv: actual}
  - thermal class scores:
      template: reports/templates/class_scores.json
      x: value
      y: {reports/thermal/class_scores.csv: label}
  - thermal curves:
      template: reports/templates/curves.json
      x: step
      y: {reports/thermal/curves.csv: value}
  - timefreq confusion:
      template: reports/templates/confusion.json
      x: predicted
      y: {reports/timefreq/confusion.csv: actual}
  - timefreq class scores:
      template: reports/templates/class_scores.json
      x: value
      y: {reports/timefreq/class_scores.csv: label}
  - timefreq curves:
      template: reports/templates/curves.json
      x: step
      y: {reports/timefreq/curves.csv: value}
  - gramian confusion:
      template: reports/templates/confusion.json
      x: predicted
      y: {reports/gramian/confusion.csv: actual}
  - gramian class scores:
      template: reports/templates/class_scores.json
      x: value
      y: {reports/gramian/class_scores.csv: label}
  - gramian curves:
      template: reports/templates/curves.json
      x: step
      y: {reports/gramian/curves.csv: value}
  - ensemble confusion:
      template: reports/templates/confusion.json
      x: predicted
      y: {reports/ensemble/confusion.csv: actual}
  - ensemble class scores:
      template: reports/templates/class_scores.json
      x: value
      y: {reports/ensemble/class_scores.csv: label}
  - ensemble curves:
      template: reports/templates/curves.json
      x: step
      y: {reports/ensemble/curves.csv: value}
