# A first look. The keys are explained in standard.yaml.
samples_per_round: 6
least_rounds: 2
most_rounds: 6
least_seconds: 0
tolerance: 0.01
