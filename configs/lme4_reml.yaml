description: lme4 in R beside rhosim's REML, on the same replicates. It needs R and lme4.
# Where a variance is estimated as 0, lme4 has no correlation, so the RMSEs can be over different replicates.
plugins: [mixed.R]
model: trials
seed: 1
replicates: 100
time_limit: 30
design:
  rho: 0.7
  subjects: [30, 80]
  trials: [10, 40]
estimators:
  reml: {residuals: common, interval: none}
  lme4:
baseline: reml
figures:
  - {plot: lines, y: rmse, x: trials, columns: subjects}
