# Undersampling with model selection on the left-out images, with that paper's settings.
# See docs/papers.md.
split: {reserved: 0.0}
gan: {enabled: false}
classifier:
  network: legacy_xception
  frozen_groups: 0
  head: [512]
  dropout: 0.5
  whiten: 128
  batch_size: 32
  learning_rate: 1.0e-4
  schedule: constant
  weight_decay: 0.0
  augment: {rotation_degrees: 20.0, shift: 0.2, zoom: 0.2, tone: 0.0}
balance: {siir: 0.0, sampling: under}
arms:
  - {name: ratio-1}
  - {name: ratio-2, tuned_by: ratio-1, balance: {ratio: 2.0}}
  - {name: ratio-3, tuned_by: ratio-1, balance: {ratio: 3.0}}
# An epoch has 1,089 images, like the paper's three classes of 363 images each.
search:
  strategy: fittest
  size: 224
  epochs: 100
  max_epoch_images: 1089
  rungs: []
  space: {learning_rate: null, dropout: null, siir: null}
  choices:
    batch_size: [16, 32, 64]
    learning_rate: [1.0e-5, 1.0e-4, 1.0e-3]
    augment.rotation_degrees: [0, 10, 20]
    augment.shift: [0, 0.1, 0.2]
    whiten: [0, 128]
    augment.zoom: [0, 0.1, 0.2]
    augment.shear_degrees: [0, 10]
crossval: {size: 224, epochs: 100, max_epoch_images: 1089}
train: {size: 224, epochs: 100, max_epoch_images: 1089, draws: 16, repeats: 20, choose_by: left-out}
register:
  accept:
    train_recall: 0.96
    train_f1: 0.96
    train_rare_precision: 0.95
    left_out_recall: 0.9
    left_out_f1: 0.9
smoke:
  classifier: {weights: random}  # avoids downloading pretrained weights
  train: {epochs: 2, draws: 2, repeats: 1}
