description: Fritz & MacKinnon's (2007) sample sizes for 80% power to detect mediation, found by rhosim solve.
plugins: [mediation.py]
model: mediated
seed: 2007
design:
  condition:
    - {condition: HH, a: 0.26, b: 0.26}
    - {condition: MM, a: 0.39, b: 0.39}
    - {condition: ML, a: 0.39, b: 0.59}
    - {condition: LL, a: 0.59, b: 0.59}
  n: 75
estimators:
  joint:
  sobel:
  percentile: {use: bootstrap}
  bias_corrected: {use: bootstrap, corrected: true}
solve: {vary: n, between: [20, 400], target: {rejection: 0.8}, precision: 0.02}
