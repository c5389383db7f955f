# A genetic search for block topologies, followed by channel pruning. See docs/papers.md.
split: {folds: 5, reserved: 0.0}
gan: {enabled: false}
classifier:
  network: topology
  weights: random
  frozen_groups: 0
  topology: {blocks: ["100101", "100101", "100101", "100101"], widths: [32, 64, 128, 192]}
  optimiser: sgd
  batch_size: 128
  learning_rate: 0.1
  weight_decay: 1.0e-4
balance: {siir: 0.0}
arms:
  - {name: searched}
search:
  strategy: genetic
  blocks: true
  population: 60
  iterations: 40
  size: 224
  epochs: 50
  rungs: []
  space: {learning_rate: null, dropout: null, siir: null}
crossval: {size: 224, epochs: 50}
train: {size: 224, epochs: 350, cut: {tolerance: 0.001, epochs: 50}}
smoke:
  train: {cut: {epochs: 1}}
