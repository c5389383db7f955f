# Retrain on new data with the champion's parameters, which also determine whether the GANs and
# cross-validation are enabled.
extends: champion
search: {strategy: none}
