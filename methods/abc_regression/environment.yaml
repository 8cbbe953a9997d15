channels: [conda-forge]
dependencies: [r-base=4, r-jsonlite]
