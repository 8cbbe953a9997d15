# Evidence, leave-one-out and Bayes factors on the diffusion model, against exact values: docs/studies.md.
study: evidence
variants:
  unbiased_diffusion: {task: drift_diffusion, unbiased: true}
  jana_without_mmd: {method: jana, mmd_weight: 0}  # as in the paper's diffusion experiment
tasks: [drift_diffusion, unbiased_diffusion]
rivals: {drift_diffusion: unbiased_diffusion, unbiased_diffusion: drift_diffusion}
methods: jana_without_mmd
metrics: [mean_lml_error, loo_error, bayes_factor_error, mean_lml_width, elpd, sbc, joint_sbc]
budgets: 50000
observations: 1
num_test_pairs: 100
num_test_draws: 1000
full: {budgets: 128000, seeds: [0, 1, 2]}
