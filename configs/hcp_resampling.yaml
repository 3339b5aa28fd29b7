description: Anderson's estimator in Human Connectome Project data, given with --set design.data=FILE. Fig. S1.
model: resample
seed: 2013
replicates: 50000
design:
  y: FS_Total_GM_Vol
  x: [WM_Task_2bk_Acc, VSPLOT_TC, PMAT24_A_CR, Language_Task_Acc, CogTotalComp_AgeAdj, Strength_AgeAdj,
      Emotion_Task_Median_RT]
  complete: true                # drop a row with a gap in any column of the file
  n_xy: [50, 150, 250]
  n_x: [0, 50, 100, 150, 200, 250, 300, 350, 400]
common_draws: [x, n_xy, n_x]
estimators: [pearson, pearson_plus_one, anderson]
baseline: pearson
figures: [halpern_figS1]
