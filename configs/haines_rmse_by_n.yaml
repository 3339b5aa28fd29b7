description: Which correction for measurement error has the lowest RMSE, by the number of trials? Haines's last figure.
model: trials
seed: 43202
replicates: 10000
design:
  rho: 0.7
  subjects: 50
  trials: [5, 10, 25, 50, 100, 200]
estimators:                     # with the post's floors, priors and single residual variance
  pearson:
  spearman_correction: {floor: 0.001}
  mv_shrinkage: {floor: 0.001}
  reml: {residuals: common}
  bayes: {residuals: common, prior_sd: 10, point: smoothed_mode}
baseline: pearson
figures: [haines_rmse]
