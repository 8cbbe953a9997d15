# JANA on blurred Fashion-MNIST images, against a linear filter: docs/studies.md.
study: denoising
tasks: fashion_mnist
methods: [jana, linear]
metrics: [rmse, calibration_error, sbc, joint_sbc]
budgets: 30000
observations: [1, 2, 3, 4, 5, 6, 7, 8]
num_draws: 200
num_test_pairs: 300
full: {budgets: 60000, num_test_pairs: 1000}
