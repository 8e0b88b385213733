"""Whether new texts are like the training texts: each one (familiarity), and all (drift)."""
