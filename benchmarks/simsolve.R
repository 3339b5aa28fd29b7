# Prints SimSolve's CPU seconds to find the n at which a t test has 80% power, and its interval's relative half-width.
suppressMessages(library(SimDesign))
set.seed(1)
d <- as.numeric(commandArgs(TRUE))

draw <- function(condition, fixed_objects) list(a = rnorm(condition$n, d), b = rnorm(condition$n))

test <- function(condition, dat, fixed_objects) {
  t <- (mean(dat$a) - mean(dat$b)) / sqrt((var(dat$a) + var(dat$b)) / condition$n)
  c(p = 2 * pt(abs(t), 2 * condition$n - 2, lower.tail = FALSE))
}

power <- function(condition, results, fixed_objects) c(power = mean(unlist(results) <= 0.05))

used <- system.time(
  found <- SimSolve(createDesign(n = NA), c(10, 1000), 0.8, draw, test, power, save = FALSE, verbose = FALSE)
)
ends <- summary(found)$predCIs_root
cat(used[["user.self"]] + used[["sys.self"]], diff(ends) / sum(ends))
