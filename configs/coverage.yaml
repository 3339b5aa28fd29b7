description: How often the first interval of each kind of estimate on your own data covers.
plugins: [first_rows.py]
model: any_kind
seed: 1
replicates: 2000
design:
  rho: [-0.9, 0, 0.6]
  data:
    censored (normal): {kind: censored, n: 100}
    censored (20 people): {kind: censored, n: 20}
    censored (skewed): {kind: censored, n: 300, shape: skewed}
    censored (three limits): {kind: censored, n: 100, shape: heavy-tailed, unbalanced: true}
    censored (controls): {kind: censored, n: 100, shape: skewed, covariates: control}
    ordinal (uneven): {kind: ordinal, n: 300}
    ordinal (30 people): {kind: ordinal, n: 30}
    ordinal (with gaps): {kind: ordinal, n: 100, unbalanced: true}
    ordinal (controls): {kind: ordinal, n: 100, covariates: control}
    missing (normal): {kind: missing, n: 50}
    missing (8 pairs): {kind: missing, n: 8}
    missing (gaps in both): {kind: missing, n: 15, unbalanced: true}
    missing (skewed): {kind: missing, n: 50, shape: skewed}
    missing (heavy-tailed): {kind: missing, n: 50, shape: heavy-tailed}
    missing (controls): {kind: missing, n: 15, covariates: control}
    missing (controls with gaps): {kind: missing, n: 50, unbalanced: true, covariates: control}
    missing (auxiliaries): {kind: missing, n: 50, covariates: auxiliary}
    trials (normal): {kind: trials, n: 80}
    trials (15 people): {kind: trials, n: 15}
    trials (unbalanced): {kind: trials, n: 40, unbalanced: true}
    trials (skewed): {kind: trials, n: 80, shape: skewed}
    trials (heavy-tailed): {kind: trials, n: 80, shape: heavy-tailed}
    trials (two conditions): {kind: trials, n: 40, unbalanced: true, contrast: true}
    validity (no prior): {kind: validity, n: 150}
    validity (30 people): {kind: validity, n: 30}
    validity (known prior): {kind: validity, n: 60, tau: 0.1}
    validity (8 earlier studies): {kind: validity, n: 60, tau: 0.1, studies: 8}
    meta (15 studies): {kind: meta, n: 80, studies: 15, tau: 0.1}
    meta (3 studies): {kind: meta, n: 80, studies: 3, tau: 0.2}
    meta (one large study): {kind: meta, n: 50, studies: 5, tau: 0.2, unbalanced: true}
    meta (corrected): {kind: meta, n: 80, studies: 15, tau: 0.1, corrected: true}
estimators: [first_row]
figures:
  - {plot: heatmap, value: coverage_all, x: rho, y: data, title: Coverage of the first row's 95% interval}
