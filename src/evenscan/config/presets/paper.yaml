# Experiment 1 of the ProGAN and SMA paper, with that paper's settings. See docs/method.md.
split: {folds: 10}
gan:
  size: 224
  images: [256000, 307200, 358400, 409600, 460800, 512000]  # Table 4, at 1,024 images per epoch
  tuning_images: 0
  batch_sizes: [256, 128, 32, 16, 16, 8]
  generator_widths: [[224, 224], [224, 224], [56, 56], [28, 28], [14, 14], [7, 7]]
  critic_widths: [[224, 224], [224, 224], [224, 224], [112, 112], [56, 56], [14, 28]]
  critic_input_kernel: 7
  channels: 3
  skips: false
  sharpen: 0.0
  augment: 0.0
  fade_in: 0.5
  average: 0.0
  loss: wgan-gp
  penalty: 10.0
  penalty_every: 1
  critic_steps: 5
  learning_rate: 1.0e-3
pool: {images: 40000}
classifier:
  weights: a1h_in1k
  frozen_groups: 0
  batch_size: 128
  learning_rate: 7.26e-5
  schedule: constant
  weight_decay: 0.0
  augment: {rotation_degrees: 0.0, shift: 0.0, zoom: 0.0, tone: 0.0}
balance: {even_shares: false}
arms:  # Table 8
  - {name: siir-0.00, tuned_by: tuned, balance: {siir: 0.0}}
  - {name: tuned}
  - {name: siir-0.05, tuned_by: tuned, balance: {siir: 0.05}}
  - {name: siir-0.10, tuned_by: tuned, balance: {siir: 0.1}}
  - {name: siir-0.15, tuned_by: tuned, balance: {siir: 0.15}}
  - {name: siir-0.20, tuned_by: tuned, balance: {siir: 0.2}}
  - {name: siir-0.40, tuned_by: tuned, balance: {siir: 0.4}}
search: {size: 224, epochs: 15, population: 15, iterations: 250, rungs: []}
crossval: {size: 224, epochs: 15}
train: {size: 224, epochs: 15}
smoke:
  gan: {tuning_images: 0}
  classifier: {weights: imagenet}  # the default weights, to avoid a second download
