"""From simulators to a leaderboard: `snakemake --cores N [--configfile config/NAME.yaml]`."""

from sbibench.cli import launch
from sbibench.io import layout
from sbibench.runner.schedule import Schedule

plan = launch.plan_run(workflow.configfiles, workflow.config_settings.config)
schedule = Schedule(plan, workflow, ancient)
invocation = launch.Run(schedule, workflow)


workdir: plan.config["out"]


wildcard_constraints:
    **layout.WILDCARDS,


rule report:
    """The tables, the figures and the page. The last ones stay until these replace them."""
    input:
        lambda wildcards: schedule.files(),
    output:
        invocation.stamp(),
        [update(table) for table in layout.TABLES],
    log:
        layout.REPORT_LOG,
    default_target: True
    localrule: True
    run:
        invocation.report(output[0])


include: "tasks/rules.smk"
include: "methods/rules.smk"
include: "metrics/rules.smk"


launch.use_conda_if_needed(workflow)


onstart:
    invocation.start()


onsuccess:
    invocation.finish(succeeded=True)


onerror:
    invocation.finish(succeeded=False)
