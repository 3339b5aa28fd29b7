# Prints lavaan's CPU seconds for one full-information fit of a model to a CSV file.
suppressMessages(library(lavaan))
given <- commandArgs(trailingOnly = TRUE)
people <- read.csv(given[1])
fit <- function() suppressWarnings(sem(given[2], people, missing = "ml", fixed.x = FALSE))
invisible(fit())
cat(system.time(for (i in 1:20) fit())[["user.self"]] / 20)
