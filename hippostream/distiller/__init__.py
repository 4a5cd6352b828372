"""An LLM proposes rules from failed and corrected runs, away from any agent's request."""
