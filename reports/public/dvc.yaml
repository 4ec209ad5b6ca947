# `make public`: the experiments on the public data sets. A plain `dvc repro` leaves these alone.
vars:
  - runs.yaml

stages:
  plan:
    desc: List the runs, each with a digest of the parameters and code that it uses
    wdir: ../..
    cmd: python src/plan_public.py
    deps:
      - methods
      - params.yaml
      - requirements.txt
      - src/plan_public.py
      - src/motordiag
    outs:
      - reports/public/runs.yaml: {cache: false, persist: true}
      - reports/public/plans: {cache: false, persist: true}

  run:
    foreach: ${runs}
    do:
      wdir: ../..
      cmd: >-
        python src/public_run.py params.yaml
        reports/public/plans/${item}.json reports/public/runs/${item}.json
      deps:
        - reports/public/plans/${item}.json
      outs:
        - reports/public/runs/${item}.json: {cache: false, persist: true}

  bearing:
    desc: Fit the built-in bearing model, and score it and its peer on each rig left out
    wdir: ../..
    cmd: >-
      python src/build_bearing.py params.yaml
      src/motordiag/bearing/bearing.onnx reports/public/machines/bearing.csv
    params:
      - bearing
    deps:
      - requirements.txt
      - src/build_bearing.py
      # This holds bearing.onnx, which DVC hashes after the run. As an output it would be a cycle.
      - src/motordiag/bearing
      - src/motordiag/arrays.py
      - src/motordiag/config.py
      - src/motordiag/datasets
      - src/motordiag/evaluation
      - src/motordiag/experiments/bearing_benchmark.py
      - src/motordiag/experiments/bearing_perturbations.py
      - src/motordiag/layout.py
      - src/motordiag/models
      - src/motordiag/readers
      - src/motordiag/transforms
    outs:
      - reports/public/machines/bearing.csv: {cache: false, persist: true}

  assess:
    desc: Score the checks of `motordiag assess` and their peers on the public rigs
    wdir: ../..
    cmd: python src/measure_assessment.py params.yaml reports/public/machines/assess.csv
    params:
      - assessment
    deps:
      - requirements.txt
      - src/measure_assessment.py
      - src/motordiag/assessment
      - src/motordiag/bearing
      - src/motordiag/config.py
      - src/motordiag/datasets
      - src/motordiag/experiments/assessment_benchmark.py
      - src/motordiag/layout.py
      - src/motordiag/readers
      - src/motordiag/transforms
    outs:
      - reports/public/machines/assess.csv: {cache: false, persist: true}

  novelty:
    desc: Measure how often trained models decline valid recordings, unseen faults and bad input
    wdir: ../..
    cmd: python src/measure_novelty.py params.yaml reports/public/machines/novelty.csv
    deps:
      - params.yaml
      - requirements.txt
      - src/measure_novelty.py
      - src/motordiag/arrays.py
      - src/motordiag/config.py
      - src/motordiag/datasets
      - src/motordiag/diagnosis
      - src/motordiag/evaluation
      - src/motordiag/experiments/novelty_benchmark.py
      - src/motordiag/experiments/synthetic_outliers.py
      - src/motordiag/layout.py
      - src/motordiag/models
      - src/motordiag/readers
      - src/motordiag/stages
      - src/motordiag/studies
      - src/motordiag/transforms
    outs:
      - reports/public/machines/novelty.csv: {cache: false, persist: true}

  transfer:
    desc: Score `signature` on machines that it was not trained on
    wdir: ../..
    cmd: python src/measure_transfer.py params.yaml reports/public/machines/transfer.csv
    params:
      - ensemble
    deps:
      - requirements.txt
      - src/measure_transfer.py
      - src/motordiag/arrays.py
      - src/motordiag/bearing/geometry.py
      - src/motordiag/config.py
      - src/motordiag/datasets
      - src/motordiag/evaluation
      - src/motordiag/experiments/transfer_benchmark.py
      - src/motordiag/layout.py
      - src/motordiag/models
      - src/motordiag/readers
      - src/motordiag/stages
      - src/motordiag/studies/core
      - src/motordiag/studies/ensemble
      - src/motordiag/studies/methods
      - src/motordiag/transforms
    outs:
      - reports/public/machines/transfer.csv: {cache: false, persist: true}

  publish:
    desc: Regenerate results.csv, machines.csv, the experiments' tables and those in the docs
    wdir: ../..
    cmd: python -m tools.publish
    deps:
      - reports/public/runs
      - reports/public/machines
      - reports/benchmarks.csv
      - reports/scale.csv
      - reports/waits.csv
      - src/motordiag/evaluation
      - src/motordiag/experiments
      - src/motordiag/reporting
      - tools
    outs:
      - reports/public/results.csv: {cache: false, persist: true}
      - reports/public/machines.csv: {cache: false, persist: true}
      - reports/public/tables: {cache: false, persist: true}
