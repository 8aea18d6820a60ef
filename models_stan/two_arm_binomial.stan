// One two-arm trial. In brms: events_n | trials(total_n) ~ 1 + cepd
// As in brms, the prior of Intercept applies at the mean of cepd, and b_Intercept is the control log odds.
// The priors are data. That of Intercept is Student's t, or normal where intercept_df is 0.
data {
  array[2] int<lower=0> events_n;
  array[2] int<lower=0> total_n;
  vector[2] cepd;

  real effect_mean;
  real<lower=0> effect_sd;
  real intercept_mean;
  real<lower=0> intercept_scale;
  real<lower=0> intercept_df;
}
parameters {
  real Intercept;
  real b_cepd;
}
model {
  b_cepd ~ normal(effect_mean, effect_sd);
  if (intercept_df == 0) {
    Intercept ~ normal(intercept_mean, intercept_scale);
  } else {
    Intercept ~ student_t(intercept_df, intercept_mean, intercept_scale);
  }
  events_n ~ binomial_logit(total_n, Intercept + b_cepd * (cepd - mean(cepd)));
}
generated quantities {
  real b_Intercept = Intercept - b_cepd * mean(cepd);
}
