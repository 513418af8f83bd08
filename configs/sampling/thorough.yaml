# For a machine file that will be kept, or a noisy host. The keys are explained in standard.yaml.
samples_per_round: 100
least_rounds: 24
overtime: 2
least_seconds: 1
tolerance: 0.003
