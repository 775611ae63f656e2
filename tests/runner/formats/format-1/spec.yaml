name: fixture
dataset: digits
data_dir: null
split_seed: 0
validation: null
split: random
image_size: null
epochs: 4
trials: 8
timeout: null
trial_timeout: null
metric: val_accuracy
search: tpe
pruning: asha
keep: last
seed: 0
seeds: 2
precision: fp32
threads: 1
checkpoint_budget: 2000000000
compare: optimizer
baseline:
  model: logreg
  optimizer: adam
  freeze: none
  schedule: constant
  lr: 0.01
  batch_size: 32
  weight_decay: 0.0
  warmup: 0.0
  lr_floor: 0.0
  label_smoothing: 0.0
  class_weight: none
  augment: none
  normalize: none
  rgb: false
space:
  model: logreg
  optimizer: [momentum, adam]
  freeze: none
  schedule: constant
  lr:
    momentum: {low: 0.003, high: 0.3, log: true}
    adam: {low: 0.0002, high: 0.02, log: true}
  batch_size: [32, 64]
  momentum:
    momentum: 0.9
  weight_decay: 0.0
  warmup: 0.0
  lr_floor: 0.0
  label_smoothing: 0.0
  class_weight: none
  augment: none
  normalize: auto
  rgb: false
