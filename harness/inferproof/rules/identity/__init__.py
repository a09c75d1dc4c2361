"""One name is one model, and samples as it says."""
