# Prints lava's CPU seconds for one censored fit with its profile interval. Arguments: n, rho, the share censored.
suppressMessages({library(lava); library(mets); library(survival)})
given <- as.numeric(commandArgs(TRUE))
censored <- function(values) {
  limit <- quantile(values, given[3])
  Surv(pmax(values, limit), values > limit, type = "left")
}
fit <- function() {
  x <- rnorm(given[1])
  y <- given[2] * x + sqrt(1 - given[2]^2) * rnorm(given[1])
  sample <- data.frame(row = seq_along(x))
  sample$x <- censored(x)
  sample$y <- censored(y)
  model <- covariance(lvm(~ x + y), x ~ y, constrain = TRUE, rname = "z")
  fitted <- estimate(model, sample)
  confint(fitted, parm = length(coef(fitted)), profile = TRUE)
}
set.seed(1)
cat(mean(replicate(2, system.time(invisible(capture.output(fit())))[["user.self"]])))
