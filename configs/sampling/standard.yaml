# The default. A preset of your own may leave keys out, and they keep these values.
sample_seconds: 0.000015 # short, so that many samples fall between the bursts of other programs
samples_per_round: 50
least_rounds: 8
overtime: 0.6            # at most this much longer for unsteady figures, which are then marked
least_seconds: 0.12      # for all probes together
tolerance: 0.004         # for arithmetic; memory levels are allowed 3 to 12 times as much
