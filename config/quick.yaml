# Every core method and metric on two tasks. Other configs take their missing keys from here.
tasks: [two_moons, gaussian_linear]
methods: [rej_abc, npe, nle, nre, snpe, snle, jana, npe_sc, prior, exact]
metrics: [c2st, mmd, sbc, lml_error]
budgets: [1000, 4000]
seeds: [0]
observations: [1, 2]
