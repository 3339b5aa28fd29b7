description: Do more people improve the trait estimates of those who were scanned? Halpern & Gureckis's Fig. 7.
model: trait_recovery
seed: 2013
replicates: 10000
design:
  n_xy: [25, 50, 100]
  n_x: [0, 25, 50, 100, 200]
common_draws: [n_x]
estimators: [hierarchical, scanned_only, unpooled]
baseline: scanned_only          # the gains are so small that only a paired contrast shows them
figures: [halpern_fig7]
