"""What `hippostream doctor` checks."""
