// Trial-based cost-effectiveness: normal QALYs, then normal costs given QALYs.
// The model of Gabrio (2023), "Bayesian statistics in health economic evaluations", under its node names.
data {
  int<lower=1> n;
  vector<lower=0, upper=1>[n] trt;
  vector[n] QALYs;
  vector[n] Costs;
}
parameters {
  real beta0;
  real beta1;
  real gamma0;
  real gamma1;
  real gamma2;
  real<lower=0, upper=1000> s_e;  // uniform between its bounds
  real<lower=0, upper=1000> s_c;
}
model {
  [beta0, beta1, gamma0, gamma1, gamma2] ~ normal(0, 1000);
  QALYs ~ normal(beta0 + beta1 * trt, s_e);
  Costs ~ normal(gamma0 + gamma1 * trt + gamma2 * QALYs, s_c);
}
