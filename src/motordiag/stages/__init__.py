"""What each stage does for every study."""
