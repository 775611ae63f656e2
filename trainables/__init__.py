"""Train one configuration. The tables of names import without torch, and only `tune` imports Ray."""
