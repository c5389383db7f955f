# All images at full resolution, for one GPU.
split: {folds: 5}
gan:
  size: 224
  images: [4800, 8000, 24000, 96000, 64000, 48000]
  tuning_images: 16000
  batch_sizes: [16, 16, 16, 16, 16, 16]
pool: {images: 20000}
classifier:
  weights: tv_in1k
  frozen_groups: 0
  batch_size: 64
  learning_rate: 3.0e-4
  augment: {frame: 0.5}
arms:
  - {name: baseline, tuned_by: injected, balance: {siir: 0.0}}
  - {name: oversampling, tuned_by: injected, balance: {siir: 0.0, sampling: over, ratio: 4.0}}
  - {name: injected}
search:
  size: 224
  epochs: 2
  population: 6
  iterations: 3
  rungs: [{share: 0.25, size: 128}]
  # A narrow range: short trials favor learning rates that are too high for the final training.
  space: {learning_rate: [1.5e-4, 6.0e-4]}
crossval: {size: 224, epochs: 3}
train: {size: 224, epochs: 30}
