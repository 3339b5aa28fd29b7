description: Does trimming help a mean when the tails are heavy?
plugins: [PLUGIN]
model: heavy_tails
seed: 1
replicates: 2000
design:                         # a list is crossed; a scalar is fixed
  mu: 1
  n: [10, 30, 100]
  df: [2, 5, 30]
estimators:
  sample_mean:
  trimmed_mean: {trim: 0.2}
baseline: sample_mean
