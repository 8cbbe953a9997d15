# All standard tasks and all methods. docs/clusters.md estimates its cost.
tasks: [gaussian_linear, gaussian_linear_uniform, gaussian_mixture, two_moons, slcp,
        slcp_distractors, bernoulli_glm, bernoulli_glm_raw, sir, lotka_volterra]
methods: [rej_abc, smc_abc, histogram, npe, nle, nre, fmpe, snpe, snle, snre, tsnpe, jana, npe_sc,
          jana_sc, snpla, npe_is, sbi_npe, sbi_nle, sbi_nre, sbi_snpe, sbi_snle, prior, exact]
metrics: [c2st, mmd, sbc, lml_error]
budgets: [1e3, 1e4, 1e5]
seeds: [0, 1, 2, 3, 4]
observations: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
observation_set: sbibm
