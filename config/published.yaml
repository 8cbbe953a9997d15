# The cells that `benchmarks/against_published.py` sets beside Lueckmann et al. (2021).
tasks: [gaussian_linear, gaussian_linear_uniform, gaussian_mixture, two_moons, slcp,
        slcp_distractors, bernoulli_glm, bernoulli_glm_raw, sir, lotka_volterra]
methods: [npe, nle, nre, snpe, snle]
metrics: [c2st_sbibm]
budgets: [1000, 10000]
observations: [1, 2, 3]
observation_set: sbibm
num_test_pairs: 0
