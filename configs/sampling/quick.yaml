# A first look. The keys are explained in standard.yaml.
samples_per_round: 30
least_rounds: 2
overtime: 0.3
least_seconds: 0
tolerance: 0.01
