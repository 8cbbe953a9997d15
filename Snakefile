"""From simulators to a leaderboard: `snakemake --cores N [--configfile config/NAME.yaml]`."""

from sbibench import launch
from sbibench.batches import Directives, Schedule, job_command

plan = launch.plan_run(workflow.configfiles, workflow.config_settings.config)
schedule = Schedule(plan)


def timeless(marks):
    """Names hold a digest of all that a file depends on, so time stamps have nothing to add."""
    forcing = workflow.dag_settings.forceall or workflow.dag_settings.forcerun
    return marks if forcing else ancient(marks)  # a forced job would not pass an ancient input


workdir: plan.config["out"]


if workflow.is_main_process:
    launch.claim_folder()
    launch.reopen_unfinished(schedule)


rule report:
    input:
        lambda wildcards: timeless(list(schedule.batches)),
    output:
        plan.report,
        launch.TABLES,
    params:
        command=lambda wildcards: job_command({"config": plan.config, "output": plan.report}),
    default_target: True
    localrule: True
    retries: 0
    shell:
        "{params.command}"


include: "tasks/rules.smk"
include: "methods/rules.smk"
include: "metrics/rules.smk"


launch.use_conda_if_needed(workflow)


onstart:
    forced = (job for job in workflow.dag.needrun_jobs() if workflow.dag.reason(job).forced)
    launch.start(schedule, [job.output[0] for job in forced])
    if workflow.local_exec:
        # Snakemake 9.27's rate limiter keeps a timer running for each finished job, which slows
        # a long grid more and more. Only a cluster needs it.
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    launch.print_summary()


onerror:
    launch.report_failures(plan)
