# Prints lme4's CPU seconds for one REML fit to 50 people with 10 trials of two measures.
suppressMessages(library(lme4))
set.seed(1)
trials <- expand.grid(trial = 1:10, measure = factor(1:2), person = factor(1:50))
fit <- function() {
  shared <- rnorm(50, sd = 2 * sqrt(0.7))
  own <- rnorm(100, sd = 2 * sqrt(0.3))
  trials$value <- rep(shared, each = 20) + rep(own, each = 10) + rnorm(1000, sd = 6)
  suppressMessages(suppressWarnings(lmer(value ~ 0 + measure + (0 + measure | person), trials)))
}
invisible(fit())
cat(system.time(for (i in 1:40) fit())[["user.self"]] / 40)
