"""Rate limits: what is admitted, how a refusal looks, and what the quota headers say."""
