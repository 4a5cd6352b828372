"""Speed and scale, as ratios from one run."""
