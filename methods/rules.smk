"""A rule `fit_NAME` for each method of the run, and one that draws from a saved fit.

A method that saves no state draws in its `fit_NAME`. An external method brings its own.
"""

external_method = lambda **declared: fit  # planning has read the arguments

for name, methods in schedule.fit_rules.items():
    fit = schedule.fit_rule(methods)
    if methods[0].plugin.external:

        include: methods[0].plugin.path

        continue

    rule:
        name:
            name
        input:
            fit.input,
        output:
            fit.output,
        log:
            fit.log,
        resources:
            **fit.resources,
        # Long jobs go first, so that no core waits for the last one.
        priority: 1
        run:
            schedule.run(output[0], threads)


draw = schedule.draw_rule()


rule draw:
    input:
        draw.input,
    output:
        draw.output,
    log:
        draw.log,
    resources:
        **draw.resources,
    run:
        schedule.run(output[0], threads)
