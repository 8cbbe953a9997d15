# JANA against the sequential methods, and its joint calibration (Radev et al. 2023): docs/studies.md.
study: jana
variants:
  wide_moons: {task: two_moons_wide_prior, radius: 1, offset: 1}
budgets: 10000
observations: 1
grids:
  - tasks: wide_moons
    methods: [jana, snpe, snle, snre, snpla, smc_abc, prior, exact]
    metrics: [mmd_jana, c2st]
    budgets: [2000, 6000, 10000]
    seeds: [0, 1, 2]
    num_test_pairs: 0
    full: {seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
  - tasks: [gaussian_linear, gaussian_linear_uniform, gaussian_mixture, two_moons, slcp,
            slcp_distractors, bernoulli_glm, bernoulli_glm_raw, sir, lotka_volterra]
    methods: jana
    metrics: [sbc, joint_sbc]
    num_test_pairs: 500
    full: {num_test_pairs: 1000, num_test_draws: 250, seeds: [0, 1, 2]}
  - tasks: [gaussian_linear, gaussian_mixture, two_moons]
    methods: jana_damaged
    metrics: [sbc, joint_sbc]
    num_test_pairs: 500
    full: {num_test_pairs: 1000, num_test_draws: 250, seeds: [0, 1, 2]}
