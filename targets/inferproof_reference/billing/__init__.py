"""Stage 7: what a call used and cost, the ledger that records it, and batches at half price."""
