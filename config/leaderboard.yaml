# The shipped leaderboard: docs/leaderboard.md. A run with `baselines` takes its defaults from here.
tasks: [gaussian_linear, gaussian_linear_uniform, gaussian_mixture, two_moons, slcp,
        slcp_distractors, bernoulli_glm, bernoulli_glm_raw, sir, lotka_volterra,
        bimodal_mixture, two_moons_wide_prior, hes1, drift_diffusion, projectile, bump_hunt]
metrics: [c2st, mmd, sbc, lml_error]
budgets: [1000, 10000]
seeds: [0, 1, 2]
observations: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
observation_set: sbibm
out: results/leaderboard_run
grids:
  - methods: [npe, nle, nre, jana, jana_sc, rej_abc, npe_sc]
  - methods: [prior, exact]
    seeds: 0
  - methods: [snpe, snle]
    seeds: 0
    observations: [1, 2, 3]
  - methods: sbi_npe
    tasks: &standard [gaussian_linear, gaussian_linear_uniform, gaussian_mixture, two_moons, slcp,
                      slcp_distractors, bernoulli_glm, bernoulli_glm_raw, sir, lotka_volterra]
    seeds: 0
  - methods: [sbi_nle, sbi_nre]  # their slice sampler takes up to two minutes per data set
    tasks: *standard
    seeds: 0
    observations: [1, 2, 3]
    metrics: [c2st, mmd, lml_error]
    num_test_pairs: 0
