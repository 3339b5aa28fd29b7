description: Does behaviour-only data improve a brain-behaviour correlation? Halpern & Gureckis's grid.
model: missing
seed: 1957
replicates: 1e6
design:                         # a list is crossed; a scalar is fixed
  rho: [0.1, 0.3, 0.5, 0.7, 0.9]
  n_xy: [25, 50, 100, 500, 1000]
  n_x: [0, 25, 50, 100, 250, 500, 1000]
common_draws: [rho, n_x]
estimators:
  pearson:
  pearson_plus_one:
  anderson: {ddof: 1}
  anderson_ml: {use: anderson, ddof: 0}
baseline: pearson               # paired contrasts are taken against it
figures: [halpern_fig4, halpern_fig5, halpern_fig6, halpern_figS2, halpern_figS3]
