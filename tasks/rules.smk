"""A rule for each kind of data that a task provides."""

for kind in ("published", "observations", "reference", "test_pairs", "simulations"):
    pattern = f"arrays/{kind}/" + "{name}.npz"

    rule:
        name:
            kind
        input:
            inputs_of(pattern),
        output:
            pattern,
        params:
            python=sys.executable,
            job=job_of,
        priority: 2
        shell:
            RUN
