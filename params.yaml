# Format version of params.yaml.
format: 1

# Random seed of all training and searching. The splits use split.seed.
seed: 0

# The model name, which `evenscan use` derives from the source.
data:
  name: phantom                   # Name of the MLflow experiment and of the registered model.

# Device, precision, parallel execution and checkpointing.
compute:
  device: auto                    # Training device. auto prefers CUDA, then Apple MPS, then the CPU.
  precision: auto                 # Training precision. auto uses bf16 if the device supports it natively.
  ray: null                       # Ray cluster for parallel tasks: local, or an address. null disables Ray.
  job_cores: 1                    # CPU cores per Ray task. A task also gets one GPU if there is any.
  checkpoint_seconds: 60.0        # Checkpoint interval in seconds.

# The data source, and how its images and labels are read.
ingest:
  source: phantom                 # Data source: a directory, a zip, a CSV or xlsx manifest, kaggle or phantom.
  classes: null                   # Classes to include; null includes every class.
  labels: {}                      # Maps a source label to a class, or to null to drop it. Labels mapped to one class are merged.
  multi_label: false              # Multi-label classification: an image may have several labels, or none.
  max_per_class: 1500             # Maximum number of images stored per class; null for no limit.
  size: 224                       # Width and height of the stored images, in pixels.
  skip_unreadable: false          # Skip unreadable and missing images instead of stopping with an error.
  keep_tags: {}                   # DICOM filter: the accepted values of each keyword, such as {ViewPosition: [PA, AP]}.
  patients_within_site: false     # Treat the same patient id at two sites as two different patients.
  ignore_patients: []             # Placeholder patient ids to treat as missing, such as [ANONYMOUS].
  manifest:                       # How to read the source if it is a CSV or xlsx manifest.
    path: null                    # Manifest column of image paths; null detects it by name.
    label: null                   # Manifest column of labels; null detects it by name.
    patient: null                 # Manifest column of patient ids; null detects it by name.
    site: null                    # Manifest column of hospitals or devices; null detects it by name.
    date: null                    # Manifest column of study dates; null detects it by name.
    mask: null                    # Manifest column of lung mask paths; null detects it by name.
    folder: .                     # Directory of the images, relative to the manifest's directory.
    join_tag: null                # DICOM keyword, such as AccessionNumber, that matches rows to files instead of a path.
    join_column: null             # Manifest column with the values of join_tag; null for the column named like the tag.
    keep_rows: {}                 # Row filter: the accepted values of each column, such as {view: [PA, AP]}.
    audit_by: []                  # Columns, besides the site, that define the audit's subgroups, such as [view, sex].
    separators: '|,;'             # Characters that separate several labels in one manifest cell.
  phantom_images: 1200            # Number of images to generate if the source is phantom.

# Training, validation and test (holdout) sets, assigned by a seeded hash.
split:
  seed: 0                         # Seed of the split. Changing it moves images between splits.
  holdout: 0.15                   # Fraction of the data in the test set, which is used only to report metrics.
  validation: 0.15                # Fraction of the data in the validation set, used for model selection and calibration.
  folds: 3                        # Number of cross-validation folds of the training set.
  reserved: 0.5                   # Fraction of the training set reserved to train the GANs. No fold is evaluated on it.
  max_reserved: 1024              # Maximum number of images per class reserved to train the GANs.
  thin: {}                        # Maximum number of training images of named classes, such as {COVID: 50}.
  holdout_sites: []               # Sites whose images form the test set, instead of a random fraction.
  holdout_from: null              # Images from this date on form the test set, instead of a random fraction. Quote it: '2024-06-30'.
  date_format: null               # strptime format of dates that do not start with the year, such as '%d/%m/%Y'.

# The GANs that generate synthetic images, one per class.
gan:
  enabled: true                   # Train one GAN per class. If false, no arm may inject synthetic images.
  network: progressive            # GAN architecture: progressive (ProGAN), or dense (DARI's MLP, trained only at gan.size).
  size: 56                        # Final resolution in pixels. Progressive growing starts at 7 and doubles up to this size.
  images: [1200, 1600, 2400, 4000] # Training length at each resolution from 7 pixels up, in real images shown to the critic.
  tuning_images: 800              # Length in images of each class's fine-tuning of a shared GAN. 0 trains each class from scratch.
  per_fold: false                 # Train separate GANs for each fold, on its whole training set instead of the reserved images.
  batch_sizes: [8, 8, 8, 8, 8, 8] # Batch size at each resolution from 7 pixels up.
  generator_widths: [[64], [48], [32], [16], [8], [8]] # Channels of the generator's layers, input first, at each resolution from 7 pixels up.
  critic_widths: [[64, 64], [64], [32], [16], [8], [8]] # Channels of the critic's layers, input first, at each resolution from 7 pixels up.
  dense_widths: [256, 512, 1024]  # Hidden layer widths of the dense generator. The dense critic uses them in reverse order.
  critic_input_kernel: 1          # Kernel size in pixels of the progressive critic's input convolution.
  channels: 1                     # Output channels of the generator. 3 generates RGB, averaged to grayscale.
  latent_size: 112                # Dimension of the generator's latent vector.
  skips: true                     # Use output skip connections: each resolution adds detail to the upsampled previous image.
  sharpen: 4.0                    # Strength of the unsharp mask on the progressive critic's input. 0 disables it.
  augment: 0.25                   # Strength of DiffAugment (translation, brightness, contrast). 1 translates by up to 1/8 of the image.
  fade_in: 0.3                    # Fraction of each resolution's training steps during which its layers fade in.
  average: 0.15                   # EMA window of the saved generator weights, as a fraction of the steps at the current resolution.
  loss: non-saturating            # Adversarial loss: non-saturating (with an R1 penalty) or wgan-gp.
  penalty: 0.05                   # Weight of the critic's gradient penalty.
  penalty_every: 8                # Interval of the gradient penalty, in critic steps.
  critic_steps: 1                 # Critic steps per generator step.
  learning_rate: 0.02             # Adam learning rate of both networks, equalized across layers.

# The pool of synthetic images that is sampled from the GANs.
pool:
  images: 4000                    # Total synthetic images in a pool, divided equally among classes.
  feature_network: resnet50.a1_in1k # Pretrained timm model whose features give the generators' KID, precision and recall.

# Architecture and hyperparameters for the search, crossval and train stages.
classifier:
  network: resnetv2_50            # Architecture: any timm model name, or dl_crc, darkcovidnet or topology.
  weights: imagenet               # Initial weights: imagenet, a timm tag such as tv_in1k, the path of a weights file, or random.
  frozen_groups: 3                # Number of leading layer groups that are frozen, unless weights is random. A ResNet has five: the stem and four stages.
  head: []                        # Widths of additional fully connected layers before the output layer.
  activation: elu                 # Activation function of the dl_crc network: elu, relu, selu, sigmoid or tanh.
  whiten: 0                       # Number of principal components that ZCA whitening equalizes; 0 disables whitening.
  optimiser: adam                 # Optimizer: adam, sgd (momentum 0.9), rmsprop, adadelta, nadam or adagrad.
  batch_size: 32                  # Number of images per training step.
  learning_rate: 0.001            # Peak learning rate, unless the hyperparameter search sets it.
  schedule: one-cycle             # Learning-rate schedule: one-cycle (linear warm-up, then linear decay) or constant.
  weight_decay: 0.01              # Weight decay: decoupled for adam and nadam, an L2 penalty for the other optimizers.
  dropout: 0.17                   # Dropout probability before the output layer, unless the hyperparameter search sets it.
  augment:                        # Data augmentation of the training images.
    rotation_degrees: 7.0         # Maximum rotation in either direction, in degrees.
    shift: 0.05                   # Maximum translation, as a fraction of the image size.
    zoom: 0.1                     # Maximum relative change of scale: 0.1 gives 0.9 to 1.1.
    shear_degrees: 0.0            # Maximum shear in either direction, in degrees.
    tone: 0.1                     # Maximum relative change of contrast. Brightness shifts by up to half of this value.
    until: 1.0                    # Fraction of a training run after which rotation, shift, zoom, shear and tone are disabled.
    frame: 0.0                    # Probability that a training image's border is replaced with that of another image.
  topology:                       # Architecture used when classifier.network is topology.
    blocks: ['100101', '100101', '100101'] # One bit string per block: the upper triangle of its adjacency matrix, row by row.
    widths: [32, 64, 128]         # Output channels of the convolutions, one value per block.
    kept: null                    # Output channels of each layer, as train.cut leaves them. Overrides widths unless null.

# Class-imbalance methods, which can be combined.
balance:
  siir: 0.2                       # Synthetic image injection ratio: the synthetic fraction of the training set, unless searched.
  even_shares: true               # Give every class the synthetic fraction siir, so that GAN artifacts do not reveal the class.
  class_factors: {}               # Multiplier of each class's injection weight (the paper's `a`); 1 for unlisted classes.
  dari: 0.0                       # DARI: synthetic images added per real image of each class that is rarer than dari_below.
  dari_below: 0.1                 # DARI applies to classes with less than this fraction of the real training images.
  sampling: natural               # Resampling: natural (none), over (repeat rare classes' images) or under (drop common classes').
  ratio: 1.0                      # Maximum size ratio of the largest class to the smallest after over- or undersampling.
  loss: plain                     # Loss: plain (cross-entropy), weighted (class weights) or adjusted (logit adjustment).

# Configurations to compare, as overrides of classifier and balance. The first is the baseline.
arms:
  - {name: baseline, tuned_by: injected, balance: {siir: 0.0}}
  - {name: oversampling, tuned_by: injected, balance: {siir: 0.0, sampling: over}}
  - {name: injected}

# The hyperparameter search, and the training budget of a trial.
search:
  size: 64                        # Height and width of the classifier's input, in pixels.
  epochs: 1                       # Number of epochs. An epoch draws as many images as there are real training images.
  max_epoch_images: 512           # Maximum number of training images per epoch; null for no limit.
  max_validation_images: 256      # Approximate number of validation images evaluated after each epoch; null for all.
  strategy: sma                   # sma (Slime Mould Algorithm), tpe, random, genetic, grid, fittest (coordinate search), or none to skip the search.
  population: 5                   # Number of trials in each iteration.
  iterations: 2                   # Number of iterations after the initial population.
  rungs: [{share: 0.25, size: 48}] # Successive halving: shorter training runs that a trial must pass before its full-length run.
  keep: 0.25                      # Fraction of a rung's trials that advance to the next rung.
  space:                          # [low, high] for each continuous hyperparameter; null keeps its configured value.
    learning_rate: [0.0004, 0.002] # Bounds of classifier.learning_rate, searched on a log scale.
    dropout: [0.05, 0.25]         # Bounds of classifier.dropout, the rate before the last layer.
    siir: [0.0, 0.5]              # Bounds of balance.siir, the synthetic fraction of training images.
  choices: {}                     # Categorical values to try for keys of classifier or balance, such as {batch_size: [8, 16]}.
  blocks: false                   # Also search classifier.topology.blocks, if the network is topology.
  crossover: 0.9                  # Crossover probability of the genetic strategy.
  mutation: 0.1                   # Mutation probability of the genetic strategy.

# Cross-validation of each arm, and the training budget of a fold.
crossval:
  size: 64                        # Height and width of the classifier's input, in pixels.
  epochs: 1                       # Number of epochs. An epoch draws as many images as there are real training images.
  max_epoch_images: 1024          # Maximum number of training images per epoch; null for no limit.
  max_validation_images: null     # Approximate number of validation images evaluated after each epoch; null for all.
  enabled: true                   # Whether to cross-validate the arms. If false, only one arm is allowed.
  seeds: 1                        # Number of training runs per arm and fold, each with its own seed.

# The statistical comparison of each arm with the baseline.
compare:
  margin: 0.02                    # Equivalence margin: a macro-F1 difference whose interval is within it is reported as no difference.

# Final training of the selected arm.
train:
  size: 96                        # Height and width of the classifier's input, in pixels.
  epochs: 3                       # Number of epochs. An epoch draws as many images as there are real training images.
  max_epoch_images: null          # Maximum number of training images per epoch; null for no limit.
  max_validation_images: null     # Approximate number of validation images evaluated after each epoch; null for all.
  draws: 1                        # Number of final training runs, each with its own undersampled and injected images.
  repeats: 0                      # Number of additional training runs on the images of the best of train.draws.
  choose_by: validation           # Images that select the checkpoint: validation, or left-out (those that undersampling dropped).
  cut:                            # Channel pruning. Applies only to the topology network.
    tolerance: null               # Prune channels that explain less than this fraction of a layer's output; null disables pruning.
    epochs: 1                     # Number of fine-tuning epochs after pruning.

# ONNX export and the decision rule of the served model.
package:
  quantise: true                  # Package an int8 model if its validation predictions agree with the float model's.
  rule: macro_f1                  # Metric that the predicted labels maximize: macro_f1, balanced_accuracy or accuracy.
  operating_point:                # Target sensitivity or specificity that overrides package.rule for one class.
    label: null                   # Class whose threshold is fitted to a target, such as COVID; null for none.
    sensitivity: null             # Target sensitivity for operating_point.label, such as 0.95.
    specificity: null             # Target specificity for operating_point.label. Mutually exclusive with sensitivity.

# The audit for shortcut learning and label errors.
audit:
  frame: 0.125                    # Width of the image border that is tested for shortcuts, as a fraction of the image size.
  max_images: 2000                # Maximum number of training images, and of validation images, per class in the audit.
  pictures: 6                     # Number of confident errors, and of likely label errors, that the report shows.

# Promotion of a model version to champion in the MLflow model registry.
register:
  promote: auto                   # auto promotes a model that outperforms the champion; manual leaves that to `evenscan promote`.
  accept:                         # Minimum metrics for automatic promotion. The train_* and left_out_* keys require train.choose_by: left-out.
    validation_recall: null       # Minimum macro recall on the validation set; null for none.
    validation_f1: null           # Minimum macro-F1 on the validation set; null for none.
    validation_rare_recall: null  # Minimum recall of the rare class on the validation set; null for none.
    train_recall: null            # Minimum macro recall on the training images; null for none.
    train_f1: null                # Minimum macro-F1 on the training images; null for none.
    train_rare_precision: null    # Minimum precision of the rare class on the training images; null for none.
    left_out_recall: null         # Minimum macro recall on the images that undersampling left out; null for none.
    left_out_f1: null             # Minimum macro-F1 on the images that undersampling left out; null for none.

# The HTML report and its figures.
report:
  real_images: local              # Where figures may show real images: never, local (not on a tracking server) or everywhere.
