# Keeps the simulations closest to an observation, weighs them by the Epanechnikov kernel, and moves
# their parameters along a weighted linear regression to the observation. Departures: the regression
# has a small ridge and works in unbounded space, and the draws are smoothed by a Gaussian kernel.

read <- function(name) as.matrix(read.csv(name, header = FALSE))
problem <- jsonlite::fromJSON("problem.json")
low <- as.numeric(problem$prior$low) # NA where there is no bound
high <- as.numeric(problem$prior$high)

unbounded <- function(v, a, b) {
  if (!is.na(a) && !is.na(b)) qnorm(pmin(pmax((v - a) / (b - a), 1e-12), 1 - 1e-12))
  else if (!is.na(a)) log(v - a) else if (!is.na(b)) log(b - v) else v
}
bounded <- function(z, a, b) {
  if (!is.na(a) && !is.na(b)) pmin(a + (b - a) * pnorm(z), b)
  else if (!is.na(a)) a + exp(z) else if (!is.na(b)) b - exp(z) else z
}
by_parameter <- function(f, m) {
  do.call(cbind, lapply(seq_len(ncol(m)), function(j) f(m[, j], low[j], high[j])))
}
logged <- switch(problem$data$values, positive = log, counts = log1p, identity)

x <- read("x.csv")
succeeded <- complete.cases(x)
z <- by_parameter(unbounded, read("theta.csv")[succeeded, , drop = FALSE])
x <- logged(x[succeeded, , drop = FALSE])
spread <- apply(x, 2, function(v) if (mad(v) > 0) mad(v) else if (sd(v) > 0) sd(v) else 1)
observations <- logged(read("observations.csv"))
num_kept <- min(nrow(x) - 1, max(20, round(problem$settings$share_kept * nrow(x))))
# Where the prior forbids some values, the harness picks the draws from a surplus of candidates.
folder <- if (problem$prior$restricted) "candidates" else "draws"
surplus <- if (problem$prior$restricted) 5 else 1

for (k in seq_len(nrow(observations))) {
  set.seed(problem$draw_seeds[k])
  offset <- scale(x, observations[k, ], spread)
  distance <- rowSums(offset^2)
  nearest <- order(distance)
  kept <- nearest[seq_len(num_kept)]
  weight <- 1 - distance[kept] / (1.001 * distance[nearest[num_kept + 1]] + 1e-12)
  design <- cbind(1, offset[kept, , drop = FALSE])
  gram <- crossprod(design, weight * design)
  ridge <- diag(c(0, 0.01 * diag(gram)[-1] + 1e-9), ncol(design))
  slope <- solve(gram + ridge, crossprod(design, weight * z[kept, , drop = FALSE]), tol = 0)
  adjusted <- z[kept, , drop = FALSE] - design[, -1, drop = FALSE] %*% slope[-1, , drop = FALSE]

  # Scott's bandwidth, with the centres shrunk so that the kernel adds no variance.
  size <- surplus * problem$num_draws[k]
  moments <- cov.wt(adjusted, weight)
  bandwidth <- num_kept^(-1 / (ncol(z) + 4))
  centres <- adjusted[sample(num_kept, size, replace = TRUE, prob = weight), , drop = FALSE]
  noise <- matrix(rnorm(size * ncol(z)), size) %*% chol(moments$cov)
  draws <- sqrt(1 - bandwidth^2) * scale(centres, moments$center, FALSE) + bandwidth * noise
  draws <- by_parameter(bounded, scale(draws, -moments$center, FALSE))
  # 17 digits, or a draw on a bound could be rounded past it.
  write.table(matrix(sprintf("%.17g", draws), size), sprintf("%s/%d.csv", folder, k),
              sep = ",", quote = FALSE, row.names = FALSE, col.names = FALSE)
}
