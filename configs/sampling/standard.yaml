# The default. A preset of your own may leave keys out, and they keep these values.
sample_seconds: 0.0001   # short, so that many samples fall between the bursts of other programs
samples_per_round: 10
least_rounds: 6
most_rounds: 30          # a figure that is still unsteady then is marked as disturbed
least_seconds: 0.12      # for all probes together
tolerance: 0.004         # for arithmetic; memory levels are allowed 3 to 12 times as much
