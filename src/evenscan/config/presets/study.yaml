# Compare class-imbalance methods. All arms have the same folds, seeds, steps and hyperparameters.
split: {folds: 3}
gan:
  size: 112
  images: [2400, 4000, 12000, 56000, 24000]
  tuning_images: 8000
  per_fold: true
pool: {images: 12000}
# The arms share one search: the variance between separate searches can exceed a method's effect.
arms:
  - {name: baseline, tuned_by: injected, balance: {siir: 0.0}}
  - {name: class-weights, tuned_by: injected, balance: {siir: 0.0, loss: weighted}}
  - {name: logit-adjustment, tuned_by: injected, balance: {siir: 0.0, loss: adjusted}}
  - {name: oversampling, tuned_by: injected, balance: {siir: 0.0, sampling: over}}
  - {name: undersampling, tuned_by: injected, balance: {siir: 0.0, sampling: under}}
  - {name: injected}
  - {name: injected-as-published, tuned_by: injected, balance: {even_shares: false}}
  - {name: injected-oversampled, tuned_by: injected, balance: {sampling: over}}
search:
  size: 96
  epochs: 1
  max_epoch_images: 4096
  max_validation_images: 1024
  population: 8
  iterations: 4
  rungs: [{share: 0.05, size: 48}, {share: 0.25, size: 64}]
  # siir starts at 0.1, so that an injected arm cannot become identical to the baseline.
  space: {learning_rate: [1.0e-4, 2.0e-3], siir: [0.1, 0.5]}
crossval: {size: 96, seeds: 3, epochs: 2}
train: {size: 112, epochs: 10}
