description: How well does maximum likelihood correct a censored correlation? Barchard & Russell's 80 cells.
model: censored
seed: 2023
replicates: 2000
design:
  rho: [-1, -0.9, -0.7, -0.3, 0.3, 0.7, 0.9, 1]
  n: [200, 500]
  censoring:                    # percent censored on the left of x and of y
    0/50: {left_x: 0, left_y: 0.5}
    30/30: {left_x: 0.3, left_y: 0.3}
    50/50: {left_x: 0.5, left_y: 0.5}
    30/70: {left_x: 0.3, left_y: 0.7}
    70/70: {left_x: 0.7, left_y: 0.7}
estimators:
  pearson:
  uncensored:
  ml_wald: {use: ml, interval: wald}
  ml_fisher: {use: ml, interval: fisher}
  ml_profile: {use: ml, interval: profile}
  penalized:
baseline: ml_profile
keep_replicates: true           # for the median widths and the ANOVAs
figures: [barchard_fig4, barchard_fig5, barchard_fig6, barchard_fig7, barchard_fig8, barchard_fig9,
          barchard_penalized, barchard_table1, barchard_table2, barchard_table3, barchard_outcomes, barchard_anova]
