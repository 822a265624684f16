"""A deployed model's score: realised, estimated before the labels come, and what changed features cost it."""
