"""Answers to the papers' questions of design, each checked by simulation."""
