// Trial-based cost-effectiveness: beta QALYs, then gamma costs given QALYs, each set by its mean and sd.
// The model of Gabrio (2023), "Bayesian statistics in health economic evaluations - part 2", under its
// node names.
data {
  int<lower=1> n;
  vector<lower=0, upper=1>[n] trt;
  vector<lower=0, upper=1>[n] QALYs;
  vector<lower=0>[n] Costs;
}
transformed data {
  // The largest sd that a beta can have at the trial's mean QALYs, 0.5885263.
  real s_e_limit = sqrt(0.5885263 * (1 - 0.5885263));
}
parameters {
  real beta0;
  real beta1;
  real gamma0;
  real gamma1;
  real gamma2;
  real<lower=0, upper=s_e_limit> s_e;  // uniform between its bounds
  real<lower=0, upper=1000> s_c;
}
model {
  vector[n] nu_e = inv_logit(beta0 + beta1 * trt);
  vector[n] nu_c = exp(gamma0 + gamma1 * trt + gamma2 * QALYs);
  // A beta with mean m and variance v has shapes that sum to m (1 - m) / v - 1.
  vector[n] concentration = nu_e .* (1 - nu_e) / square(s_e) - 1;
  vector[n] rate = nu_c / square(s_c);

  [beta0, beta1, gamma0, gamma1, gamma2] ~ normal(0, inv_sqrt(0.001));
  QALYs ~ beta(nu_e .* concentration, (1 - nu_e) .* concentration);
  Costs ~ gamma(nu_c .* rate, rate);
}
