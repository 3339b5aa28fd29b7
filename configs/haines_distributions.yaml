description: Haines's own sample under each method, and the methods' sampling distributions.
model: trials
seed: 43202
replicates: 10000
design: {rho: 0.7, subjects: 50, trials: 10}
estimators:                     # with the post's floors, priors and single residual variance
  pearson:
  univariate_shrinkage: {floor: 0.001}
  spearman_correction: {floor: 0.001, clip: false}
  mv_shrinkage: {floor: 0.001}
  reml: {residuals: common}
  bayes: {residuals: common, prior_sd: 10, point: smoothed_mode}
baseline: pearson
keep_replicates: true
figures: [haines_observations, haines_scatter, haines_pearson, haines_univariate_animation, haines_spearman,
          haines_shrinkage_matrix, haines_comparison_animation, haines_posterior, haines_all, haines_table,
          haines_all_animation, haines_score_rmse]
