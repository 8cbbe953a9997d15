"""A rule `fit_NAME` for each method of the run. An external method brings its own."""


def external_method(**declared):
    """The directives for the rule that is being included. Planning has read the arguments."""
    fit = Directives(schedule, f"fit_{plugin.name}", timeless)
    fit.params["code"] = lambda wildcards, folder=str(plugin.path.with_suffix("")): folder
    return fit


for name, plugin in {schedule.rules[choice.label]: choice.plugin for choice in plan.methods}.items():
    if plugin.external:

        include: plugin.path

        continue
    fit = Directives(schedule, name, timeless)

    rule:
        name:
            name
        input:
            fit.input,
        output:
            fit.output,
        params:
            **fit.params,
        resources:
            **fit.resources,
        group:
            fit.group
        # Long jobs go first, so that no core waits for the last one.
        priority: 1
        shell:
            "{params.harness}"
