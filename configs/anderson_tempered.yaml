description: An estimator without Anderson's loss at small samples and weak correlations.
model: missing
seed: 1957
replicates: 1e6
design:
  rho: [0.1, 0.3, 0.5, 0.7, 0.9]
  n_xy: [25, 50, 100, 500, 1000]
  n_x: [0, 25, 50, 100, 250, 500, 1000]
common_draws: [rho, n_x]
estimators: [pearson, pearson_plus_one, anderson, tempered]
baseline: pearson
figures: [halpern_tempered]
