# Every stage, with small training budgets: minutes on two CPU cores.
ingest: {max_per_class: 1500}
split: {folds: 3}
gan: {images: [1200, 1600, 2400, 4000], tuning_images: 800}
pool: {images: 4000}
classifier: {frozen_groups: 3}
# The arms share one search, so they differ only in their class-imbalance method.
arms:
  - {name: baseline, tuned_by: injected, balance: {siir: 0.0}}
  - {name: oversampling, tuned_by: injected, balance: {siir: 0.0, sampling: over}}
  - {name: injected}
search:
  size: 64
  epochs: 1
  max_epoch_images: 512
  max_validation_images: 256
  iterations: 2
  rungs: [{share: 0.25, size: 48}]
  # Training runs this short need a learning rate near the upper end of the paper's range.
  space: {learning_rate: [4.0e-4, 2.0e-3]}
crossval: {size: 64, epochs: 1, max_epoch_images: 1024}
train: {size: 96, epochs: 3}
