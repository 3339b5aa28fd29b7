description: The censored estimators on skewed, heavy-tailed and ordinal data.
plugins: [nonnormal.py]
model: censored_pairs
seed: 1
replicates: 1000
design:
  rho: [-0.7, -0.3, 0.3, 0.7]
  n: 200
  data:
    normal: {shape: normal, left: 0.4}
    skewed: {shape: skewed, left: 0.4}
    heavy-tailed: {shape: heavy-tailed, left: 0.4}
    ordinal: {shape: normal, cuts: [-0.25, 0.5, 1, 1.5]}
estimators: [pearson, ml, penalized]
baseline: pearson
figures:
  - {plot: lines, y: bias, x: rho, columns: data, share_y: true}
  - {plot: heatmap, value: coverage, x: rho, y: data}
