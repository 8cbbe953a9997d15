"""A rule for each kind of data that a task provides."""

for kind in ("published", "observations", "reference", "test_pairs", "truths", "simulations"):
    data = Directives(schedule, kind, timeless)

    rule:
        name:
            kind
        input:
            data.input,
        output:
            data.output,
        params:
            **data.params,
        resources:
            **data.resources,
        group:
            data.group
        # A cluster's nodes often cannot download.
        localrule: kind == "published"
        priority: 2
        shell:
            "{params.harness}"
