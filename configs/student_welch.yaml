description: The size and power of Student's and Welch's tests.
plugins: [t_tests.py]
model: two_groups
seed: 1
replicates: 20000
design:
  difference: [0, 0.5, 1, 1.5]
  sd_a: [0.5, 1, 2]
  groups:
    20 and 20: {n_a: 20, n_b: 20}
    10 and 30: {n_a: 10, n_b: 30}
common_draws: [difference]
estimators:
  student: {use: two_sample, equal_var: true}
  welch: {use: two_sample, equal_var: false}
figures:
  - {plot: lines, y: rejection, x: sd_a, columns: groups, where: {difference: 0}, share_y: true, name: size, title: Size}
  - {plot: lines, y: rejection, x: difference, rows: groups, columns: sd_a, share_y: true, name: power, title: Power}
