"""How Anthropic's Messages is spelt. What a reply must mean is in the other areas, which run on this route too."""
