# Prints lme4's CPU seconds for one REML fit, on average over the data sets in a file of rows.
suppressMessages(library(lme4))
rows <- read.csv(commandArgs(trailingOnly = TRUE))
rows$subject <- factor(rows$subject)
rows$measure <- factor(rows$measure)
formula <- if (is.null(rows$contrast_sign)) {
  value ~ 0 + measure + (0 + measure | subject)
} else {
  value ~ 0 + measure + measure:contrast_sign + (0 + measure + measure:contrast_sign | subject)
}
sets <- split(rows, rows$set)
fit <- function(set) suppressMessages(suppressWarnings(lmer(formula, set)))
invisible(fit(sets[[1]]))
cat(min(replicate(2, system.time(lapply(sets, fit))[["user.self"]])) / length(sets))
