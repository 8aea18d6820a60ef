# Records the objects of the two packages that the test environment lacks. Run it in this folder.
library(BCEA)
stamp <- function(package) paste0("R ", getRversion(), ", ", package, " ", packageVersion(package))

set.seed(8)
eff <- matrix(round(rnorm(120, rep(c(0.60, 0.66, 0.70), each = 40), 0.05), 3), 40)
cost <- matrix(round(rnorm(120, rep(c(1000, 2100, 3300), each = 40), 300)), 40)
three_arms <- bcea(eff, cost, ref = 3, interventions = c("usual care", "low dose", "high dose"), k = 0:10 * 5000)
one_comparator <- bcea(eff, cost, ref = 2, .comparison = 3, k = 0:10 * 5000)
recorded_with <- stamp("BCEA")
save(three_arms, one_comparator, recorded_with, file = "bcea.RData", compress = "xz")

writeLines("model {
  for (i in 1:2) { for (j in 1:3) { y[i, j] ~ dnorm(mu[i, j], 1)
                                    mu[i, j] ~ dnorm(0, 0.01) } }
  total <- sum(mu)
}", "cells.jags")
fit <- jagsUI::jags(list(y = matrix(c(1, 2, 3, 4, 5, 6), 2)), NULL, c("total", "mu"), "cells.jags", n.chains = 2,
                    n.iter = 70, n.burnin = 10, n.thin = 2, store.data = TRUE, verbose = FALSE)
unlink("cells.jags")
fit$model <- NULL  # rjags's functions; the tests meet them in live R2jags fits
fit$recorded_with <- stamp("jagsUI")
saveRDS(fit, "jagsUI.rds", compress = "xz")
