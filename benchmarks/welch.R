# The model and test of simdesign.R, as a plugin.

r_groups <- function() list(a = rnorm(30), b = rnorm(30, sd = 2))

r_welch <- function(a, b) {
  shares <- c(var(a), var(b)) / 30
  gap <- mean(a) - mean(b)
  df <- 29 * sum(shares)^2 / sum(shares^2)
  list(estimate = gap, p_value = 2 * pt(abs(gap) / sqrt(sum(shares)), df, lower.tail = FALSE))
}
