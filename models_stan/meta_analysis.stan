// Random-effects meta-analysis of two-arm trials, one row per arm, with a baseline for each study.
// cepd is +0.5 on treatment and -0.5 on control, so that both arms share the heterogeneity.
// In brms: events_n | trials(total_n) ~ 0 + factor(study) + cepd + (cepd - 1 | study)
data {
  int<lower=1> n;
  int<lower=1> n_studies;
  array[n] int<lower=1, upper=n_studies> study;
  array[n] int<lower=0> events_n;
  array[n] int<lower=0> total_n;
  vector[n] cepd;

  real baseline_mean;
  real<lower=0> baseline_sd;
  real effect_mean;
  real<lower=0> effect_sd;
  real<lower=0> heterogeneity_scale;
}
parameters {
  vector[n_studies] b_study;
  vector[n_studies] z_study;
  real b_cepd;
  real<lower=0> sd_study__cepd;
}
transformed parameters {
  vector[n_studies] r_study = sd_study__cepd * z_study;
}
model {
  b_study ~ normal(baseline_mean, baseline_sd);
  z_study ~ std_normal();
  b_cepd ~ normal(effect_mean, effect_sd);
  sd_study__cepd ~ cauchy(0, heterogeneity_scale);
  events_n ~ binomial_logit(total_n, b_study[study] + (b_cepd + r_study[study]) .* cepd);
}
