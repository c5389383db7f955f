# The quick recipe without GANs. Its class-imbalance methods also support multi-label data.
extends: quick
split: {reserved: 0.0}
gan: {enabled: false}
balance: {siir: 0.0}
search: {space: {siir: null}}
arms:
  - {name: baseline}
  - {name: class-weights, tuned_by: baseline, balance: {loss: weighted}}
  - {name: logit-adjustment, tuned_by: baseline, balance: {loss: adjusted}}
