description: Does the empirical Bayes validity beat both the local study and the meta-analysis?
model: selection
seed: 2002
replicates: 4000
design:
  rho: 0.4
  ryy: 0.75
  n: [50, 100, 200]
  selection_ratio: [0.2, 0.5, 0.8]
  rho_sd: [0.05, 0.1, 0.15, 0.2]
  prior:
    known prior: {prior_studies: 0}
    prior from 20 studies: {prior_studies: 20}
common_draws: [rho_sd, prior]
estimators: [raju, prior_only, empirical_bayes, posterior]
baseline: empirical_bayes
figures: [brannick_rmse, brannick_coverage]
