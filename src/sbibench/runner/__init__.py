"""From a config to a plan of jobs, to what Snakemake schedules, to the process of each job."""
