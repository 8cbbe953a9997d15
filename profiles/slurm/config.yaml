# `sbibench run --profile slurm`, or `snakemake --profile profiles/slurm`. See docs/clusters.md.
executor: slurm
jobs: 200
cores: 1
latency-wait: 60
# A pre-empted job goes on where it stopped.
slurm-requeue: true
