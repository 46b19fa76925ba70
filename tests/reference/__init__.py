"""Tiny checkpoints, and what transformers computes from them."""
