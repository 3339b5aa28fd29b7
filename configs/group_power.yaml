description: How does a better model fit trade against one more person? Halpern & Gureckis's Figs. 8 and 9.
model: group_regression
seed: 2015
replicates: 4000
design:
  cnr: [0.05, 0.1, 0.15, 0.2, 0.31]
  icc: 0.397
  n_xy: [15, 20, 25, 50, 100]
  trials: [25, 50, 100, 200]
  fit: [0.2, 0.5, 0.8]
common_draws: [cnr, fit]
estimators: [t_test]
figures: [halpern_fig8, halpern_fig9, halpern_fig8_as_printed, halpern_fig9_as_printed]
