description: What censoring does to a correlation, and to a factor analysis. The first half of Barchard & Russell.
figures: [barchard_fig1, barchard_fig2, barchard_fig3, barchard_factors, barchard_eigenvalues]
