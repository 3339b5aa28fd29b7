# The correlation of people's true scores, from the usual mixed model.
lme4 <- function(subject, measure, value) {
  trials <- data.frame(subject, measure = factor(measure), value)
  fit <- lme4::lmer(value ~ 0 + measure + (0 + measure | subject), trials)
  attr(lme4::VarCorr(fit)$subject, "correlation")[1, 2]
}
