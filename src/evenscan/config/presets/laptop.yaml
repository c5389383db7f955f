# All images, with training budgets sized for two hours on two CPU cores without bf16.
split: {folds: 3}
gan:
  size: 112
  images: [2400, 4000, 12000, 32000, 12000]
  tuning_images: 4000
pool: {images: 8000}
classifier:
  weights: tv_in1k
  frozen_groups: 3
  learning_rate: 4.0e-4
  augment: {rotation_degrees: 4.0, shift: 0.04, zoom: 0.06, tone: 0.05, until: 0.6, frame: 0.5}
arms:
  - {name: baseline, tuned_by: injected, balance: {siir: 0.0}}
  - {name: oversampling, tuned_by: injected, balance: {siir: 0.0, sampling: over, ratio: 4.0}}
  - {name: injected}
search:
  size: 64
  epochs: 1
  max_epoch_images: 2048
  max_validation_images: 1024
  iterations: 2
  rungs: [{share: 0.2, size: 48}]
  # A narrow range: short trials favor learning rates that are too high for the final training.
  space: {learning_rate: [2.0e-4, 6.0e-4]}
crossval: {size: 64, epochs: 1, max_epoch_images: 3072, max_validation_images: 1024}
train: {size: 160, epochs: 6}
