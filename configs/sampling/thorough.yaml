# For a machine file that will be kept, or a noisy host. The keys are explained in standard.yaml.
samples_per_round: 20
least_rounds: 24
most_rounds: 120
least_seconds: 1
tolerance: 0.003
