# Where `bench.feature_scaling` starts to tune the prefactor-free model, and the ranges that it searches.
# The start is in the evolution basis, with the `spread` initialiser, which lets a small network fit.
parameters:
  input: ecdf
  feature_scaling_points: 12
  prefactor: none
  nodes_per_layer: [32, 32, 32, 8]
  activation_per_layer: [tanh, tanh, tanh, linear]
  initializer: spread
  optimizer: {optimizer_name: Nadam, learning_rate: 1.5e-3, clipnorm: 1.5e-5}
  epochs: 30000
  stopping_patience: 0.24
  threshold_chi2: 3.5
  positivity: {initial: 34}
  integrability: {initial: 10}

fitting:
  fitbasis: EVOL
  basis: [{fl: sng}, {fl: g}, {fl: v}, {fl: v3}, {fl: v8}, {fl: t3}, {fl: t8}, {fl: t15}]

hyperscan_config:
  stopping: {min_epochs: 20000, max_epochs: 32000, min_patience: 0.15, max_patience: 0.35}
  positivity: {min_initial: 10, max_initial: 300}
  optimizer:
  - optimizer_name: Nadam
    learning_rate: {min: 7.0e-4, max: 2.0e-3, sampling: log}
    clipnorm: {min: 3.0e-6, max: 1.0e-4, sampling: log}
  architecture:
    n_layers: [3, 4]
    min_units: 20
    max_units: 48
    activations: [modified_tanh, tanh]
    min_feature_scaling_points: 5
    max_feature_scaling_points: 20

kfold:
  loss_type: chi2
  reduce_proportion: 1
  penalties: [integrability]
  penalties_in_loss: true
