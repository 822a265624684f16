"""What `fsops init` proposes, and what `fsops check` finds."""
