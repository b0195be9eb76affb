"""A trained model: what it computes, what it remembers, and how it is stored."""
