# conda env create -f environment.yml && conda activate sbibench && snakemake --cores 2
name: sbibench
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - numba=0.68
  - pandas=3
  - scikit-learn=1.9
  - matplotlib-base=3.11
  - zuko=1.6
  - nflows=0.14
  - packaging<26  # for snakemake
  - pip
  - pip:  # conda-forge lacks these versions
      - sbi==0.28.1
      - snakemake==9.27.2
      - POT==0.9.7.post1
      - --editable .
