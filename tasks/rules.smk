"""A rule for each kind of data that a task provides."""

for name, pattern in {
    "published": layout.PUBLISHED,
    "observations": layout.OBSERVATIONS,
    "reference": layout.REFERENCE,
    "simulations": layout.SIMULATIONS,
    "test_pairs": layout.PAIRS,
    "truths": layout.TRUTHS,
}.items():
    data = schedule.rule(pattern)

    rule:
        name:
            name
        input:
            data.input,
        output:
            data.output,
        log:
            data.log,
        resources:
            **data.resources,
        # A cluster's nodes often cannot download.
        localrule: name == "published"
        priority: 2
        run:
            schedule.run(output[0], threads)
