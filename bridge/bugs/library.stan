// What JAGS has and Stan lacks. A translation takes the functions that it calls, in this order.
// None returns early, since stanli is far slower on those that do.

real jags_times(real a, real b) {
  // In JAGS zero times anything is zero.
  return a == 0 || b == 0 ? 0.0 : a * b;
}

int jags_whole(real x) {
  // The whole number at or below x, or -1 if x is negative.
  int n = -1;
  int stride = 1;
  while (stride <= x && stride < 1073741824) stride *= 2;
  while (stride > 0) {
    if (n + stride <= x) n += stride;
    stride = stride %/% 2;
  }
  return n;
}

real jags_pick(vector options, real position) {
  real chosen = not_a_number();
  for (k in 1:rows(options)) chosen = position == k ? options[k] : chosen;
  return chosen;
}

vector jags_pick_part(vector options, real position, int width) {
  vector[width] chosen;
  for (j in 1:width) {
    real element = not_a_number();
    for (k in 1:(rows(options) %/% width)) element = position == k ? options[(k - 1) * width + j] : element;
    chosen[j] = element;
  }
  return chosen;
}

real jags_interval(real x, vector cuts) {
  real count = 0;
  for (k in 1:rows(cuts)) count += 1 - step(cuts[k] - x);
  return count;
}

vector jags_rank(vector x) {
  vector[rows(x)] ranks;
  for (i in 1:rows(x)) {
    real place = 0;
    // Ties keep their order.
    for (k in 1:i) place += step(x[i] - x[k]);
    for (k in (i + 1):rows(x)) place += 1 - step(x[k] - x[i]);
    ranks[i] = place;
  }
  return ranks;
}

vector jags_order(vector x) {
  vector[rows(x)] ranks = jags_rank(x);
  vector[rows(x)] positions;
  for (i in 1:rows(x)) {
    real position = 0;
    for (k in 1:rows(x)) position += k * step(-abs(ranks[k] - i));
    positions[i] = position;
  }
  return positions;
}

real jags_interp_lin(real at, vector x, vector y) {
  real value = y[1];
  for (k in 2:rows(x)) {
    real share = fmin(1, fmax(0, (at - x[k - 1]) / (x[k] - x[k - 1])));
    value = (1 - share) * value + share * y[k];
  }
  return value;
}

matrix jags_symmetric(matrix m) {
  return (m + m') / 2;
}

real jags_logdet(matrix m) {
  // Stan's own takes a matrix for singular where its variables are in very different units.
  return 2 * sum(log(diagonal(cholesky_decompose(jags_symmetric(m)))));
}

real jags_pois_rng(real mu) {
  // Stan's counts end at 2^30. What lies beyond 1e9 is normal, but for a skewness under 0.0001.
  // Nor may its mean be 0.
  real excess = fdim(mu, 1e9);
  return poisson_rng(fmin(mu, 1e9) + 1e-300) + round(excess + sqrt(excess) * normal_rng(0, 1));
}

real jags_bin_rng(real trials, real chance) {
  // Stan's counts end at 2^31. The middle one of n uniforms is a beta, and settles half of them.
  real n = trials;
  real p = chance;
  real count = 0;
  while (n > 1e9 && !is_inf(n)) {
    real half = floor(n / 2);
    real middle = beta_rng(half, n + 1 - half);
    count += middle <= p ? half : 0.0;
    n = middle <= p ? n - half : half - 1;
    p = middle <= p ? (p - middle) / (1 - middle) : p / middle;
  }
  return count + binomial_rng(jags_whole(n), p);
}

real jags_log_beta_below(real x, real rest, real a, real b) {
  // rest is 1 - x. Near 1 the series for the gradient takes 50 ms, so that is taken from the other end.
  return x > 0.99 ? beta_lccdf(rest | b, a) : beta_lcdf(x | a, b);
}

real jags_log_t_below(real t, real df) {
  // Stan's own has no gradient at 0, and takes a far tail as a difference from 1.
  real log_chance;
  if (abs(t) < 1e-6) {
    log_chance = log(0.5 + t * exp(-lbeta(df / 2, 0.5)) / sqrt(df));
  } else if (abs(t) < 5) {
    log_chance = student_t_lcdf(t | df, 0, 1);
  } else if (t > 0 && df * log1p(square(t) / df) > 200) {
    log_chance = 0;
  } else {
    real beyond = beta_lcdf(df / (df + square(t)) | df / 2, 0.5) - log(2);
    log_chance = t < 0 ? beyond : log1m_exp(beyond);
  }
  return log_chance;
}

real jags_log_gamma_below(real x, real shape) {
  // Far above the mean this is 0 to rounding, and Stan's series for the gradient does not converge.
  return x > shape + 10 * sqrt(shape) + 40 ? 0.0 : gamma_lcdf(x | shape, 1);
}

real jags_f_lpdf(real x, real m, real n) {
  return -m / 2 * log1p(n / (m * x)) - n / 2 * log1p(m * x / n) - log(x) - lbeta(m / 2, n / 2);
}

real jags_dirch_lpdf(vector shares, vector counts) {
  // Stan's own rejects shares that were rounded. The root rejects a negative count.
  return lgamma(sum(counts)) + sum((counts - 1) .* log(shares) - lgamma(counts)) + 0 * sqrt(min(counts));
}

real jags_log_total(vector weights) {
  // A negative weight makes every outcome impossible.
  return log(sum(weights)) - log(step(min(weights)));
}

real jags_cat_lpmf(int y, vector weights) {
  return log(weights[y]) - jags_log_total(weights);
}

real jags_cat_rng(vector weights) {
  return categorical_rng(weights / sum(weights));
}

real jags_multi_lpdf(vector y, vector weights, real n) {
  // The weight of an empty cell may be 0, and so may all where n is. Adding 1 keeps the gradient finite.
  vector[rows(y)] is_empty = 1 - fmin(y, 1);
  return lgamma(n + 1) - sum(lgamma(y + 1)) + dot_product(y, log(weights + is_empty))
         - n * log(sum(weights) + step(-n)) + log(step(fmin(min(weights), -abs(sum(y) - n))));
}

vector jags_multi_rng(vector weights, real n) {
  vector[rows(weights)] counts;
  real left = n;
  for (k in 1:rows(weights)) {
    real count = jags_bin_rng(left, weights[k] / fmax(sum(weights[k:]), 1e-300));
    counts[k] = count;
    left -= count;
  }
  return counts;
}

matrix jags_wishart_rng(real df, matrix scale) {
  // Bartlett's decomposition, since stanli lacks wishart_rng.
  matrix[rows(scale), rows(scale)] root = rep_matrix(0, rows(scale), rows(scale));
  for (j in 1:rows(scale)) {
    root[j, j] = sqrt(chi_square_rng(df - j + 1));
    for (k in 1:(j - 1)) root[j, k] = normal_rng(0, 1);
  }
  return tcrossprod(cholesky_decompose(scale) * root);
}

vector jags_hyper_log_probabilities(int n1, int n2, int m1, real psi) {
  // Fisher's non-central hypergeometric distribution, at 0 to m1.
  vector[m1 + 1] weights = rep_vector(negative_infinity(), m1 + 1);
  for (x in max(0, m1 - n2):min(n1, m1)) weights[x + 1] = lchoose(n1, x) + lchoose(n2, m1 - x) + x * log(psi);
  return weights - log_sum_exp(weights);
}

real jags_nchisqr_lpdf(real x, real k, real delta) {
  // Stan has no Bessel function of negative order, so this one comes from the next two.
  real z = sqrt(delta * x);
  real bessel = log_sum_exp(log_modified_bessel_first_kind(k / 2 + 1, z),
                            log(k / z) + log_modified_bessel_first_kind(k / 2, z));
  return bessel - log(2) - (x + delta) / 2 + (k / 4 - 0.5) * log(x / delta);
}

real jags_nt_lpdf(real x, real mu, real sigma, real k) {
  // A normal over s = sqrt(chi-square / k). The trapezoid rule on log(s) is exact to rounding.
  real a = k + square(x / sigma);
  real b = x * mu / square(sigma);
  real peak = (b + sqrt(square(b) + 4 * a * (k + 1))) / (2 * a);
  real spacing = inv_sqrt(a * square(peak) + k + 1) / 5;
  vector[301] u = log(peak) + spacing * linspaced_vector(301, -250, 50);
  vector[301] terms = (k + 1) * u - k * exp(2 * u) / 2 - square((x * exp(u) - mu) / sigma) / 2;
  return log_sum_exp(terms) + log(2 * spacing / sigma) + k / 2 * log(k / 2) - lgamma(k / 2) - log(2 * pi()) / 2;
}

real jags_normmix_lpdf(real x, vector mu, vector sigma, vector weights) {
  return log_sum_exp(log(weights ./ sigma) - square((x - mu) ./ sigma) / 2) - log(2 * pi()) / 2
         - jags_log_total(weights);
}

real jags_normmix_rng(vector mu, vector sigma, vector weights) {
  real component = jags_cat_rng(weights);
  return normal_rng(jags_pick(mu, component), jags_pick(sigma, component));
}
