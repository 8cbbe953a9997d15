"""The networks and the trainer that all of the suite's neural methods share."""
