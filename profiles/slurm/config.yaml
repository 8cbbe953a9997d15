# `sbibench run --profile slurm`, or `snakemake --profile profiles/slurm`. See docs/clusters.md.
executor: slurm
jobs: 200
# So the short jobs of a group run one after another, on one core.
cores: 1
latency-wait: 60
# A pre-empted batch goes on where it stopped.
retries: 2
group-components:
  observations: 10
  reference: 20
  test_pairs: 20
  simulations: 20
  short_fits: 5
  score: 10
