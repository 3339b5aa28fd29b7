description: Brown & Forsythe's (1974) Table 1, on the size of four tests of equal means.
plugins: [anova_tests.py]
model: normal_groups
seed: 1974
replicates: 40000
design:
  scenario:
    - {scenario: A, sizes: [4, 4, 4, 4], sds: [1, 1, 1, 1]}
    - {scenario: B, sizes: [4, 4, 4, 4], sds: [1, 2, 2, 3]}
    - {scenario: C, sizes: [4, 8, 10, 12], sds: [1, 1, 1, 1]}
    - {scenario: D, sizes: [4, 8, 10, 12], sds: [1, 2, 2, 3]}
    - {scenario: E, sizes: [4, 8, 10, 12], sds: [3, 2, 2, 1]}
    - {scenario: F, sizes: [11, 11, 11, 11], sds: [1, 1, 1, 1]}
    - {scenario: G, sizes: [11, 11, 11, 11], sds: [1, 2, 2, 3]}
    - {scenario: H, sizes: [11, 16, 16, 21], sds: [1, 1, 1, 1]}
    - {scenario: I, sizes: [11, 16, 16, 21], sds: [3, 2, 2, 1]}
    - {scenario: J, sizes: [11, 16, 16, 21], sds: [1, 2, 2, 3]}
    - {scenario: K, sizes: [4, 4, 4, 4, 4, 4], sds: [1, 1, 1, 1, 1, 1]}
estimators: [anova_f, f_star, welch, james]
measures:
  size_10: {use: rejection, alpha: 0.10}
  size_05: {use: rejection, alpha: 0.05}
  size_01: {use: rejection, alpha: 0.01}
figures:
  - plot: lines
    y: size_05
    x: scenario
    title: The size of each test, and Bradley's (1978) liberal band
    y_label: Size at α = .05
    y_limits: [0, 0.16]
    band: [0.025, 0.075]
    size: [8, 4.5]
    labels: {anova_f: ANOVA F, f_star: F*, welch: Welch, james: James}
