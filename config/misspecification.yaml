# The out-of-simulation test's false alarms and power: docs/studies.md.
study: misspecification
tasks: [gaussian_linear, bimodal_mixture, bump_hunt]
methods: jana
metrics: [false_alarm_rate, detection_power, out_of_simulation]
budgets: 10000
seeds: [0, 1, 2]
observations: 1
num_test_pairs: 1000
num_test_draws: 10
full: {tasks: [gaussian_linear, bimodal_mixture, bump_hunt, drift_diffusion], seeds: [0, 1, 2, 3, 4]}
