# Snakemake loads this by itself, ahead of any --profile, so it names no cores and no executor.
keep-going: true
# File names hold a digest of their code and settings, so the other triggers could only misfire.
rerun-triggers: mtime
# Jobs write atomically, so a file that exists is complete.
ignore-incomplete: true
keep-incomplete: true
# The workflow takes a lock of its own, which a killed run does not leave behind.
nolock: true
# A rule's body only waits for the process of its job.
force-use-threads: true
scheduler: greedy
quiet: rules
