# Prints SimDesign's CPU seconds for one more replicate of Welch's test, with 30 people in each group.
suppressMessages(library(SimDesign))

draw <- function(condition, fixed_objects) list(a = rnorm(30), b = rnorm(30, sd = 2))

test <- function(condition, dat, fixed_objects) {
  shares <- c(var(dat$a), var(dat$b)) / 30
  gap <- mean(dat$a) - mean(dat$b)
  df <- 29 * sum(shares)^2 / sum(shares^2)
  c(gap = gap, p = 2 * pt(abs(gap) / sqrt(sum(shares)), df, lower.tail = FALSE))
}

measures <- function(condition, results, fixed_objects) c(bias = mean(results[, "gap"]), size = mean(results[, "p"] <= 0.05))

seconds <- function(replicates) {
  used <- system.time(
    runSimulation(createDesign(cell = 1), replicates, draw, test, measures, verbose = FALSE, progress = FALSE, save = FALSE)
  )
  used[["user.self"]] + used[["sys.self"]]
}

invisible(seconds(100))
cat((seconds(22000) - seconds(2000)) / 20000)
