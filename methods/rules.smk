"""A rule `fit_NAME` for each method of the run."""

for method in plan.config["methods"]:
    pattern = "arrays/fit/{task}/" + method + "/{cell}.npz"

    rule:
        name:
            f"fit_{method}"
        input:
            inputs_of(pattern),
        output:
            pattern,
        params:
            python=sys.executable,
            job=job_of,
        # Long jobs go first, so that no core waits for the last one.
        priority: 1
        shell:
            RUN
