"""Data-set runs, as independent jobs that can be resumed and sent to other machines."""
