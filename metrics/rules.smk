"""The rule that computes a metric on a fit's draws."""

score = schedule.rule(layout.SCORE)


rule score:
    input:
        score.input,
    output:
        score.output,
    log:
        score.log,
    resources:
        **score.resources,
    run:
        schedule.run(output[0], threads)
