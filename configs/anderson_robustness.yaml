description: Anderson's estimator on non-normal data, and with extra people from another population.
plugins: [nonnormal.py]
model: extra_people
seed: 1
replicates: 5000
design:
  rho: [0.3, 0.7]
  n_xy: 50
  n_x: [0, 50, 200, 500]
  population:
    normal: {shape: normal}
    skewed: {shape: skewed}
    heavy-tailed: {shape: heavy-tailed}
    mean + 0.5 SD: {shift: 0.5}
    SD × 1.25: {scale: 1.25}
estimators: [pearson, anderson, tempered]
baseline: pearson
figures:
  - {plot: lines, y: rmse_diff, x: n_x, rows: rho, columns: population, estimators: [anderson, tempered], share_y: true}
  - {plot: nested_loop, y: bias}
