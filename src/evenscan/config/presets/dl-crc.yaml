# DL-CRC: DARI augmentation and a small CNN, with that paper's settings. See docs/papers.md.
split: {folds: 5}
gan:
  network: dense
  size: 112
  images: [1, 1, 1, 1, 50000]  # 200 epochs of 250 images, at the final resolution only
  tuning_images: 0
  per_fold: true
  batch_sizes: [32, 32, 32, 32, 32]
  latent_size: 100
  augment: 0.0
  average: 0.0
  penalty: 0.0
  learning_rate: 0.005
classifier:
  network: dl_crc
  weights: random
  frozen_groups: 0
  activation: elu
  optimiser: adagrad
  batch_size: 8
  learning_rate: 1.0e-3
  schedule: constant
  weight_decay: 0.0
  dropout: 0.1
  augment: {rotation_degrees: 5.0, shift: 0.0, zoom: 0.5, tone: 0.0}
balance: {siir: 0.0, dari: 1.0}
arms:
  # Ablation of generic and GAN augmentation
  - name: neither
    tuned_by: both
    classifier: {augment: {rotation_degrees: 0.0, zoom: 0.0}}
    balance: {dari: 0.0}
  - {name: generic, tuned_by: both, balance: {dari: 0.0}}
  - {name: gan, tuned_by: both, classifier: {augment: {rotation_degrees: 0.0, zoom: 0.0}}}
  - {name: both}
  # Sweep of balance.dari
  - {name: dari-50, tuned_by: both, balance: {dari: 0.5}}
  - {name: dari-150, tuned_by: both, balance: {dari: 1.5}}
  - {name: dari-200, tuned_by: both, balance: {dari: 2.0}}
  # Other architectures, trained from random weights like the CNN
  - {name: resnet, classifier: {network: resnet50, optimiser: adam}, balance: {dari: 0.0}}
  - name: inception-resnet
    classifier: {network: inception_resnet_v2, optimiser: adam}
    balance: {dari: 0.0}
  - {name: densenet, classifier: {network: densenet121, optimiser: adam}, balance: {dari: 0.0}}
  - {name: darkcovidnet, classifier: {network: darkcovidnet, optimiser: adam}, balance: {dari: 0.0}}
search:
  strategy: grid
  size: 100
  epochs: 20
  rungs: []
  space: {learning_rate: null, dropout: null, siir: null}
  choices:
    optimiser: [sgd, adam, rmsprop, adadelta, nadam, adagrad]
    activation: [tanh, sigmoid, selu, relu, elu]
crossval: {size: 100, epochs: 100}
train: {size: 100, epochs: 100}
smoke:
  gan: {size: 28, tuning_images: 0}
  balance: {dari_below: 0.3}  # the smoke test's ingest.max_per_class reduces the imbalance
  crossval: {size: 80}  # Inception-ResNet does not accept the smoke test's input size
  train: {size: 80}
