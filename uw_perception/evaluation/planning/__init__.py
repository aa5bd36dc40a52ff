"""From what the user gave to jobs, with every fault that can be found before the long run."""
