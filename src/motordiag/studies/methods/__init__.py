"""The methods that every study offers beside that of its paper."""
