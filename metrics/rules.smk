"""A rule `score_NAME` for each metric of the run."""

for metric in plan.config["metrics"]:
    pattern = "arrays/score/{task}/{fit}/" + metric + r".{digest,\w+}.npz"

    rule:
        name:
            f"score_{metric}"
        input:
            inputs_of(pattern.replace(r",\w+", "")),
        output:
            pattern,
        params:
            python=sys.executable,
            job=job_of,
        shell:
            RUN
