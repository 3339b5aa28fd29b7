description: Least squares with several coefficients, as the predictors overlap.
plugins: [regression.py]
model: linear
seed: 1
replicates: 2000
design:
  n: [15, 60]
  overlap: [0, 0.5, 0.8]
estimators: [least_squares]
keep_replicates: true
figures:
  - {plot: lines, y: sd, x: overlap, color: estimand, columns: n, share_y: true}
  - {plot: zip, where: {n: 15}, rows: estimand, columns: overlap}
  - {plot: distributions, where: {n: 15}, rows: estimand, columns: overlap}
