"""The rule that computes the run's metrics on a fit."""

score = Directives(schedule, "score", timeless)


rule score:
    input:
        score.input,
    output:
        score.output,
    params:
        **score.params,
    resources:
        **score.resources,
    group:
        score.group
    shell:
        "{params.harness}"
