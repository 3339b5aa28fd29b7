description: Sampling error, estimation error and Anderson's formula. Halpern & Gureckis's Figs. 1 to 3.
figures: [halpern_fig1, halpern_fig2, halpern_fig3]
