sample_seconds: 0.002
samples_per_round: 40
least_rounds: 3
overtime: 0.5
least_seconds: 1.5
tolerance: 0.02
