description: Does Raju's correction undo range restriction and unreliability? Brannick, Hall & Liu's slides 8 and 9.
model: selection
seed: 2002
replicates: 100000
design: {rho: 0.4, n: 100, selection_ratio: 0.5, ryy: 0.75}
estimators: [unattenuated, pearson, raju]
keep_replicates: true
figures: [brannick_examples, brannick_slide8, brannick_slide9]
