"""From simulators to a leaderboard: `snakemake --cores N [--configfile config/NAME.yaml]`."""

import sys

from sbibench import launch

plan = launch.plan_run(workflow.configfiles, workflow.config_settings.config)

# -P keeps the working directory off the import path.
RUN = "{params.python:q} -P -m sbibench.jobs {params.job:q}"


def inputs_of(pattern):
    # Names hold a digest of all that a file depends on, so time stamps have nothing to add.
    return lambda wildcards: ancient(plan.jobs[pattern.format(**wildcards)].inputs)


def job_of(wildcards, output):
    return plan.jobs[output[0]].argument


workdir: plan.config["out"]


launch.claim_folder()


wildcard_constraints:
    task=r"\w+",


rule report:
    input:
        ancient(plan.targets),
    output:
        plan.report.output,
        launch.TABLES,
    params:
        python=sys.executable,
        job=lambda wildcards: plan.report.argument,
    default_target: True
    shell:
        RUN


include: "tasks/rules.smk"
include: "methods/rules.smk"
include: "metrics/rules.smk"


onstart:
    launch.lock_folder()
    launch.clear_report(plan)
    if workflow.local_exec:
        # Snakemake 9.27's rate limiter keeps a timer running for each finished job, which slows
        # a long grid more and more. Only a cluster needs it.
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    launch.print_summary()


onerror:
    launch.report_failures(plan)
