# Networks with and without the self-consistency loss (Schmitt et al. 2024): docs/studies.md.
study: self_consistency
variants:
  bimodal_mixture_half: {task: bimodal_mixture, variance: 0.5}
methods: [jana, jana_sc]
metrics: [kl, lml_error, lml_width]
budgets: [256, 1024, 4096]
seeds: [0, 1, 2, 3, 4]
observations: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
num_draws: 1000
num_test_pairs: 0
full: {budgets: [256, 512, 1024, 2048, 4096, 16384]}
grids:
  - tasks: bimodal_mixture
    methods: [npe, npe_sc, jana, jana_sc]
  - tasks: bimodal_mixture_half
    methods: [npe, npe_sc, jana, jana_sc]
    budgets: [256, 1024]
    full: {budgets: [256, 512, 1024, 2048, 4096, 16384]}
  - tasks: two_moons_wide_prior
    metrics: [kl, mean_lml_error, mean_lml_width]
    budgets: [256, 512, 1024, 2048, 4096]
    num_test_pairs: 1000
    num_test_draws: 1000
    full: {budgets: [256, 512, 1024, 2048, 4096, 16384]}
  - tasks: hes1
    metrics: [kl, lml_error, lml_width, sbc]
    num_test_pairs: 500
    num_test_draws: 500
  # Does the gain last?
  - tasks: bimodal_mixture
    methods: [npe, npe_sc]
    budgets: 16384
    seeds: [0, 1, 2]
  - tasks: two_moons_wide_prior
    metrics: [kl, mean_lml_error, mean_lml_width]
    budgets: 16384
    seeds: [0, 1, 2]
    num_test_pairs: 1000
    num_test_draws: 1000
