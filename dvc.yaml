# `check` runs every time, in about a second. It refuses a wrong params.yaml, and writes a
# fingerprint of the source and of each stage's code, which the other stages depend on.
stages:
  check:
    cmd: evenscan stage check
    always_changed: true
    outs: [data/fingerprints]
  ingest:
    cmd: evenscan stage ingest
    params: [ingest]
    deps: [data/fingerprints/ingest, data/fingerprints/source]
    outs: [data/store, data/context]
  split:
    cmd: evenscan stage split
    params: [split]
    deps: [data/fingerprints/split, data/store]
    outs: [data/split.parquet]
  gan:
    cmd: evenscan stage gan
    params: [seed, compute.device, compute.precision, gan]
    deps: [data/fingerprints/gan, data/store, data/split.parquet]
    outs: [models/generators]
  pool:
    cmd: evenscan stage pool
    params: [seed, compute.device, compute.precision, pool]
    deps: [data/fingerprints/pool, data/store, data/split.parquet, models/generators]
    outs: [data/pools]
  search:
    cmd: evenscan stage search
    params: [seed, compute.device, compute.precision, classifier, balance, arms, search]
    deps: [data/fingerprints/search, data/store, data/split.parquet, data/pools]
    outs: [data/search.json]
  crossval:
    cmd: evenscan stage crossval
    params: [seed, compute.device, compute.precision, classifier, balance, arms, crossval]
    deps: [data/fingerprints/crossval, data/store, data/split.parquet, data/pools, data/search.json]
    outs: [data/crossval.json, data/out-of-fold.parquet]
  compare:
    cmd: evenscan stage compare
    params: [compare]
    deps: [data/fingerprints/compare, data/store, data/split.parquet, data/out-of-fold.parquet]
    outs: [data/comparison.json]
  train:
    cmd: evenscan stage train
    params: [seed, compute.device, compute.precision, classifier, balance, arms, train]
    deps:
      - data/fingerprints/train
      - data/store
      - data/split.parquet
      - data/pools
      - data/search.json
      - data/crossval.json
    outs: [models/classifier]
  package:
    cmd: evenscan stage package
    params: [data, package]
    deps:
      - data/fingerprints/package
      - data/store
      - data/split.parquet
      - data/out-of-fold.parquet
      - models/classifier
    outs: [models/candidate, models/candidate-record]
  audit:
    cmd: evenscan stage audit
    params: [audit]
    deps:
      - data/fingerprints/audit
      - data/store
      - data/context
      - data/split.parquet
      - data/out-of-fold.parquet
      - models/candidate
      - models/candidate-record
    outs: [reports/audit.json]
  register:
    cmd: evenscan stage register
    params: [data, register]
    deps:
      - data/fingerprints/register
      - data/store
      - data/split.parquet
      - models/classifier
      - models/candidate
      - models/candidate-record
      - reports/audit.json
    outs:
      # An uncached output also keeps the stage out of the run cache, so it always really runs.
      - reports/registration.json: {cache: false}
  report:
    cmd: evenscan stage report
    params:
      - params.yaml:  # all of them, since the page lists them
    deps:
      - data/fingerprints/report
      - data/store
      - data/split.parquet
      - models/generators
      - data/pools
      - data/search.json
      - data/crossval.json
      - data/out-of-fold.parquet
      - data/comparison.json
      - models/classifier
      - models/candidate-record
      - reports/audit.json
      - reports/registration.json
    outs: [reports/report.html, reports/verdict.txt, reports/tables, reports/plots]
    metrics:
      - reports/metrics.json: {cache: false}

plots:
  - reports/plots/holdout-confusion.json:
      {template: confusion, x: predicted, y: truth, title: Final model on the holdout}
  - reports/plots/cv-confusion.json:
      {template: confusion_normalized, x: predicted, y: truth, title: Chosen arm over the folds}
  - reports/plots/epochs.json:
      {x: number, x_label: epoch, y: [train_loss, validation_loss], y_label: loss, title: Final fit}
  - reports/plots/arms.json:
      {template: bar_horizontal, x: validation_macro_f1, y: arm, title: Arms}
