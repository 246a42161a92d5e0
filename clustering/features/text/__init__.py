"""Text as features: its words, or a sentence model's vectors."""
