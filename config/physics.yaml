# Histograms, ABC and networks on two problems from physics, with confidence regions: docs/studies.md.
study: physics
tasks: [projectile, bump_hunt]
methods: [histogram, rej_abc, npe, nle, nre, prior, exact]
metrics: [c2st, kl, region_coverage]
budgets: 10000
observations: [1, 2, 3, 4, 5]
num_test_pairs: 300
num_test_draws: 10
full: {budgets: [10000, 50000], seeds: [0, 1, 2], num_test_pairs: 2000}
