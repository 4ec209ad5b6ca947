"""The `Study` and `Method` interfaces, and the code that all studies share."""
