# Experiment 2 of the ProGAN and SMA paper: a sweep of balance.siir with VGG16, without a search.
extends: paper
classifier: {network: vgg16, weights: imagenet}
search: {strategy: none}
arms:  # Table 9
  - {name: siir-0.0, balance: {siir: 0.0}}
  - {name: siir-0.1, balance: {siir: 0.1}}
  - {name: siir-0.2, balance: {siir: 0.2}}
  - {name: siir-0.3, balance: {siir: 0.3}}
  - {name: siir-0.4, balance: {siir: 0.4}}
  - {name: siir-0.5, balance: {siir: 0.5}}
  - {name: siir-0.6, balance: {siir: 0.6}}
  - {name: siir-0.7, balance: {siir: 0.7}}
  - {name: siir-0.8, balance: {siir: 0.8}}
  - {name: siir-0.9, balance: {siir: 0.9}}
