# JANA on the 34-parameter epidemic: docs/studies.md. Add your own counts with `--x-o FILE`.
study: covid
tasks: covid
methods: [jana, linear]
metrics: [sbc, joint_sbc, calibration_error, true_log_prob, surrogate_distance, out_of_simulation]
budgets: 50000
observations: 1
num_draws: 2000
num_test_pairs: 500
full: {budgets: 500000, num_test_pairs: 1000}
