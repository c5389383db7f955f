# The overrides of --smoke: the smallest data and training budgets that still run every stage.
ingest: {max_per_class: 60}
split: {folds: 2}
gan:
  images: [2, 2, 2, 2, 2, 2]
  tuning_images: 2
  batch_sizes: [2, 2, 2, 2, 2, 2]
pool: {images: 32}
classifier: {batch_size: 8}
search:
  {size: 32, epochs: 1, max_epoch_images: 8, max_validation_images: 8, population: 5, iterations: 1}
crossval: {seeds: 1, size: 32, epochs: 1, max_epoch_images: 8, max_validation_images: 8}
train: {size: 64, epochs: 1, max_epoch_images: 16, max_validation_images: 8}
